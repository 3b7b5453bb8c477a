// Preloaded into a program, this strikes at its Nth change to the disk. With N in WHILST_KILL_AT_STEP, it kills the
// program just before. With WHILST_FAIL_AT_STEP, that one call fails with EIO. With WHILST_FILL_AT_STEP, the disk is
// full from then on. The program's children are spared.
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include <dlfcn.h>
#include <linux/fcntl.h>

namespace {

// Each of the calls below takes at most five integers or pointers, and returns an integer.
using system_call = long(long, long, long, long, long);

long step_in(const char* variable) {
    const char* setting = std::getenv(variable);
    const long step = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
    ::unsetenv(variable);
    return step;
}

const long kill_at = step_in("WHILST_KILL_AT_STEP");
const long fail_at = step_in("WHILST_FAIL_AT_STEP");
const long fill_at = step_in("WHILST_FILL_AT_STEP");

/// Whether the call is to fail, with its cause in `errno`.
bool strikes(bool needs_room) {
    static long step = 0;
    if (++step == kill_at) std::raise(SIGKILL);
    const bool is_full = needs_room && fill_at > 0 && step >= fill_at;
    if (is_full || step == fail_at) errno = is_full ? ENOSPC : EIO;
    return is_full || step == fail_at;
}

}  // namespace

#define WHILST_COUNT_AS_STEP(name, is_change, needs_room)                                \
    system_call counted_##name __asm__(#name);                                           \
    long counted_##name(long a, long b, long c, long d, long e) {                        \
        if ((is_change) && strikes(needs_room)) return -1;                               \
        return reinterpret_cast<system_call*>(::dlsym(RTLD_NEXT, #name))(a, b, c, d, e); \
    }

WHILST_COUNT_AS_STEP(chmod, true, false)
WHILST_COUNT_AS_STEP(fchmod, true, false)
WHILST_COUNT_AS_STEP(fdatasync, true, true)
WHILST_COUNT_AS_STEP(fsync, true, true)
WHILST_COUNT_AS_STEP(ftruncate, true, false)
WHILST_COUNT_AS_STEP(mkdir, true, true)
WHILST_COUNT_AS_STEP(mkdirat, true, true)
WHILST_COUNT_AS_STEP(openat, (c & O_CREAT) != 0, true)
WHILST_COUNT_AS_STEP(pwrite, true, true)
WHILST_COUNT_AS_STEP(rename, true, false)
WHILST_COUNT_AS_STEP(renameat, true, true)
WHILST_COUNT_AS_STEP(rmdir, true, false)
WHILST_COUNT_AS_STEP(symlinkat, true, true)
WHILST_COUNT_AS_STEP(unlinkat, true, false)
