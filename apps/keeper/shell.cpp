#include "shell.hpp"

#include "script.hpp"

#include <whilst/error.hpp>

#include <array>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

namespace whilst::keeper {
namespace {

// The command comes on a descriptor. As an argument it would be limited to 128 KiB, and `pgrep -f` would match it.
constexpr int command_descriptor = 3;
constexpr const char* bootstrap = R"(IFS= read -rd '' -u3 __whilst || :; exec 3<&-; eval -- "$__whilst")";

void check_start(bool succeeded, std::string_view action) {
    if (succeeded) return;
    const std::string cause = std::generic_category().message(errno);
    throw error("shell_start_failed", "cannot " + std::string(action) + ": " + cause);
}

store::descriptor file_in_memory(const std::string& content) {
    store::descriptor file(::memfd_create("command", MFD_CLOEXEC));
    check_start(file && ::pwrite(file.get(), content.data(), content.size(), 0) == std::ssize(content),
                "pass the command to bash");
    return file;
}

class spawn_plan {
public:
    spawn_plan() {
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawnattr_init(&attributes);
        sigset_t none;
        ::sigemptyset(&none);
        ::posix_spawnattr_setsigmask(&attributes, &none);
    }
    spawn_plan(const spawn_plan&) = delete;
    spawn_plan& operator=(const spawn_plan&) = delete;
    ~spawn_plan() {
        ::posix_spawnattr_destroy(&attributes);
        ::posix_spawn_file_actions_destroy(&actions);
    }

    /// Returns the command's end, to be closed once it has started.
    store::descriptor use_pipe(store::descriptor& ours, int stream) {
        std::array<int, 2> ends{};
        check_start(::pipe2(ends.data(), O_CLOEXEC) == 0, "make a pipe");
        ours = store::descriptor(ends[0]);
        ::fcntl(ours.get(), F_SETFL, O_NONBLOCK);
        ::posix_spawn_file_actions_adddup2(&actions, ends[1], stream);
        ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
        return store::descriptor(ends[1]);
    }

    void use_terminal(shell& started) {
        started.output = store::descriptor(::posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
        const int master = started.output.get();
        std::array<char, 64> name{};
        check_start(started.output && ::unlockpt(master) == 0 && ::ptsname_r(master, name.data(), name.size()) == 0,
                    "make a pseudo-terminal");
        const winsize size{.ws_row = 40, .ws_col = 120};
        ::ioctl(master, TIOCSWINSZ, &size);
        started.terminal = store::descriptor(::open(name.data(), O_RDWR | O_NOCTTY | O_CLOEXEC));
        // The first terminal that a session leader opens becomes its controlling one.
        ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, name.data(), O_RDWR, 0);
        ::posix_spawn_file_actions_adddup2(&actions, STDIN_FILENO, STDOUT_FILENO);
        ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
    }

    posix_spawn_file_actions_t actions{};
    posix_spawnattr_t attributes{};
};

}  // namespace

shell start_shell(const job_spec& spec, const std::string& workspace) {
    check_start(::chdir(workspace.c_str()) == 0, "enter the workspace");
    const store::descriptor command = file_in_memory(script_for(spec.command));

    shell started;
    spawn_plan plan;
    store::descriptor write_end;
    if (spec.interactive) {
        plan.use_terminal(started);
    } else {
        write_end = plan.use_pipe(started.output, STDOUT_FILENO);
    }
    ::posix_spawn_file_actions_adddup2(&plan.actions, STDOUT_FILENO, STDERR_FILENO);
    // Otherwise its stdin is ours, which is /dev/null.
    const auto input = spec.input ? file_in_memory(*spec.input) : store::descriptor();
    const auto answer_end = spec.input ? plan.use_pipe(started.answer, STDOUT_FILENO) : store::descriptor();
    if (input) ::posix_spawn_file_actions_adddup2(&plan.actions, input.get(), STDIN_FILENO);
    ::posix_spawn_file_actions_adddup2(&plan.actions, command.get(), command_descriptor);

    const std::array<const char*, 4> arguments{"bash", "-c", bootstrap, nullptr};
    errno = ::posix_spawnp(&started.pid, arguments[0], &plan.actions, &plan.attributes,
                           const_cast<char* const*>(arguments.data()), environ);
    check_start(errno == 0, "start bash");
    return started;
}

}  // namespace whilst::keeper
