#include "runtime/process/keeper/spawn.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/process/start_steps.hpp"
#include "store/base/paths.hpp"

#include <csignal>
#include <cstdio>

#include <sys/ioctl.h>
#include <sys/wait.h>

namespace whilst::keeper {
namespace {

constexpr int not_started = 127;

/// Runs in the child, which may share our memory, and returns only if it fails.
void become_bash(const spawn_plan& plan) {
    auto sources = plan.descriptors;
    const int count = static_cast<int>(sources.size());
    // First out of the way of their own targets.
    for (int& source : sources) {
        if (source < count) source = ::fcntl(source, F_DUPFD, count);
    }
    for (int target = 0; target < count; ++target) {
        if (::dup2(sources[static_cast<std::size_t>(target)], target) < 0) return;
    }
    os::close_descriptors_from(count);
    if (plan.has_terminal ? ::setsid() < 0 || ::ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0 : ::setpgid(0, 0) < 0) return;

    sigset_t none;
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    char byte = 0;
    if (plan.waits_to_load && ::read(count - 1, &byte, 1) != 1) ::_exit(not_started);
    if (plan.waits_to_load) ::close(count - 1);
    // Without --norc, bash reads ~/.bashrc if it guesses that sshd started it.
    ::execlp("bash", "bash", "--norc", "-c", plan.bootstrap, nullptr);
}

pid_t spawn_by_fork(const spawn_plan& plan) {
    // A missing bash that only the child noticed would fail a job that had been acknowledged, and not its call.
    if (!is_on_path("bash")) return -1;
    const pid_t child = ::fork();
    if (child == 0) {
        if (plan.sandbox != nullptr && !plan.sandbox->enter()) ::_exit(not_started);
        become_bash(plan);
        std::perror("cannot start bash");
        ::_exit(not_started);
    }
    // The group may be signalled before the child has had its turn. A group's leader could not start a session.
    if (child > 0 && !plan.has_terminal) ::setpgid(child, child);
    return child;
}

// NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork): one thread, and no handlers
pid_t spawn_at_once(const spawn_plan& plan) {
    volatile int failure = 0;
    const pid_t child = ::vfork();
    if (child == 0) {
        become_bash(plan);
        failure = errno;
        ::_exit(not_started);
    }
    if (failure == 0) return child;
    ::waitpid(child, nullptr, 0);
    errno = failure;
    return -1;
}
// NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork)

}  // namespace

pid_t spawn(const spawn_plan& plan) {
    const pid_t child = plan.waits_to_load || plan.sandbox != nullptr ? spawn_by_fork(plan) : spawn_at_once(plan);
    check_start(child > 0, "start bash");
    return child;
}

}  // namespace whilst::keeper
