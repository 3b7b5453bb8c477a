#include "demo/demo_crash.hpp"

#include "terminal/input.hpp"
#include "terminal/readiness.hpp"

#include <whilst/store/descriptor.hpp>

#include <fmt/format.h>

#include <array>
#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

namespace whilst::cli {
namespace {

/// It is signalled through a pidfd, which can never come to mean another process.
class doomed_agent {
public:
    explicit doomed_agent(const std::filesystem::path& folder) {
        std::array<int, 2> ends{};
        if (::pipe2(ends.data(), O_CLOEXEC) != 0) fail(errno);
        output_ = store::descriptor(ends[0]);
        const store::descriptor theirs(ends[1]);

        std::array<std::string, 4> words{"whilst", "demo", doomed_agent_option, folder.string()};
        const std::array<char*, 5> arguments{words[0].data(), words[1].data(), words[2].data(), words[3].data()};
        posix_spawn_file_actions_t actions;
        ::posix_spawn_file_actions_init(&actions);
        ::posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDOUT_FILENO);
        const int failure = ::posix_spawn(&id_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
        ::posix_spawn_file_actions_destroy(&actions);
        if (failure != 0) fail(failure);
        handle_ = store::descriptor(static_cast<int>(::syscall(SYS_pidfd_open, id_, 0)));
        if (!handle_) fail(errno);
    }

    pid_t id() const { return id_; }

    awaitable<void> until_it_writes() {
        co_await until_ready(output_.get(), ready_to::read);
        if (read_if_ready(output_.get(), "the agent's output") == "") {
            throw std::runtime_error("the demo's second agent ended too early");
        }
    }

    /// Gives the signal that it died of, or 0.
    awaitable<int> stop(int signal) {
        ::syscall(SYS_pidfd_send_signal, handle_.get(), signal, nullptr, 0);
        co_await until_ready(handle_.get(), ready_to::read);
        int status = 0;
        ::waitpid(id_, &status, WNOHANG);
        co_return WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    }

private:
    [[noreturn]] static void fail(int cause) {
        throw std::system_error(cause, std::generic_category(), "cannot start the demo's second agent");
    }

    pid_t id_ = 0;
    store::descriptor handle_;
    store::descriptor output_;
};

}  // namespace

awaitable<int> start_and_kill_agent(host& program, std::filesystem::path folder, duration delay) {
    // The child writes to the same stderr.
    co_await program.screen().drain();
    doomed_agent child(folder);
    const auto timer = real_clock();
    std::exception_ptr failure;
    try {
        co_await child.until_it_writes();
        co_await timer->sleep(delay);
    } catch (...) {
        failure = std::current_exception();
    }
    co_await ignore_cancellation();
    const int cause = co_await child.stop(failure ? SIGTERM : SIGKILL);
    if (failure) std::rethrow_exception(failure);
    const char* fate = cause == SIGKILL ? "is dead" : "has ended";
    program.screen().entry(
        tone::bad, "[DEMO]",
        fmt::format("kill -9 {}: the agent {}. Another resumes its conversation.", child.id(), fate));
    co_return exit_status::done;
}

awaitable<void> stop_orphaned_jobs(storage place) {
    if (!std::filesystem::exists(place.workspace)) co_return;
    const auto executor = co_await asio::this_coro::executor;
    supervisor_options options;
    options.storage = std::move(place);
    job_table table(executor, options);
    const auto ids = co_await table.ids();
    supervisor jobs(executor, options);
    std::exception_ptr failure;
    for (const auto& id : ids) {
        try {
            co_await jobs.async_cancel(id);
        } catch (const error& refusal) {
            if (refusal.code() != errc::background_job_state) failure = std::current_exception();
        }
    }
    co_await jobs.async_close(close_mode::cancel);
    if (failure) std::rethrow_exception(failure);
}

}  // namespace whilst::cli
