// Preloaded into a program, this kills it just before its Nth change to the disk, where N is WHILST_KILL_AT_STEP.
#include <csignal>
#include <cstdlib>

#include <dlfcn.h>

namespace {

// Each of the calls below takes at most four integers or pointers, and returns an integer.
using system_call = long(long, long, long, long);

system_call* after_step(const char* name) {
    static const char* const setting = std::getenv("WHILST_KILL_AT_STEP");
    static long steps_left = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
    if (--steps_left == 0) std::raise(SIGKILL);
    return reinterpret_cast<system_call*>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

#define WHILST_COUNT_AS_STEP(name)                        \
    system_call counted_##name __asm__(#name);            \
    long counted_##name(long a, long b, long c, long d) { \
        return after_step(#name)(a, b, c, d);             \
    }

WHILST_COUNT_AS_STEP(fdatasync)
WHILST_COUNT_AS_STEP(fsync)
WHILST_COUNT_AS_STEP(ftruncate)
WHILST_COUNT_AS_STEP(mkdir)
WHILST_COUNT_AS_STEP(pwrite)
WHILST_COUNT_AS_STEP(rename)
WHILST_COUNT_AS_STEP(rmdir)
WHILST_COUNT_AS_STEP(unlinkat)
