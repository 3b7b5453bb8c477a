#include "apps/cli/demo/demo_crash.hpp"

#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/readiness.hpp"
#include "runtime/linux/system.hpp"
#include "store/base/descriptor.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

namespace whilst::cli {
namespace {

/// It is signalled through a descriptor, which can never come to mean another process.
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
        const int failure = ::posix_spawn(&id_, os::own_program, &actions, nullptr, arguments.data(), environ);
        ::posix_spawn_file_actions_destroy(&actions);
        if (failure != 0) fail(failure);
        handle_ = os::open_process(id_);
        if (!handle_) fail(errno);
    }

    pid_t id() const { return id_; }

    awaitable<void> until_it_writes() {
        co_await until_ready(output_.get(), ready_to::read);
        if (read_if_ready(output_.get(), "the agent's output") == "") {
            throw std::runtime_error("the demo's second agent ended too early");
        }
    }

    awaitable<void> kill_after(duration delay) {
        co_await until_it_writes();
        const auto timer = real_clock();
        co_await timer->sleep(delay);
        co_await stop(SIGKILL);
    }

    bool was_killed() const { return WIFSIGNALED(status_) && WTERMSIG(status_) == SIGKILL; }

    awaitable<void> stop(int signal) {
        os::signal_process(handle_, signal);
        co_await until_ready(handle_.get(), ready_to::read);
        ::waitpid(id_, &status_, WNOHANG);
    }

private:
    [[noreturn]] static void fail(int cause) {
        throw std::system_error(cause, std::generic_category(), "cannot start the demo's second agent");
    }

    pid_t id_ = 0;
    int status_ = 0;
    store::descriptor handle_;
    store::descriptor output_;
};

}  // namespace

awaitable<int> start_and_kill_agent(host& program, std::filesystem::path folder, duration delay) {
    // The child writes to the same stderr.
    co_await program.screen().drain();
    doomed_agent child(folder);
    co_await on_failure(child.kill_after(delay), child.stop(SIGTERM));
    const char* fate = child.was_killed() ? "is dead" : "has ended";
    program.screen().entry(tone::bad, "[DEMO]", fmt::format("kill -9 {}: the agent {}.", child.id(), fate));
    co_return exit_status::done;
}

namespace {

awaitable<void> tell_each_end(host& program, supervisor& jobs) {
    const auto ids = co_await jobs.async_list();
    for (const auto& id : ids) {
        const job_record job = co_await jobs.async_wait(id);
        program.screen().entry(tone::quiet, "[DEMO]",
                               fmt::format("with no agent alive, {} has {}", job.spec.name, to_string(job.status())));
    }
    program.screen().entry(tone::bad, "[DEMO]", "Another agent resumes the conversation.");
}

awaitable<void> stop_watching(supervisor& jobs) {
    co_await jobs.async_close(close_mode::keep_jobs);
}

}  // namespace

awaitable<int> watch_orphaned_jobs(host& program, storage place) {
    const supervisor_options options{.storage = std::move(place)};
    supervisor jobs(program.executor(), options);
    co_await finally(tell_each_end(program, jobs), stop_watching(jobs));
    co_return exit_status::done;
}

awaitable<void> stop_orphaned_jobs(storage place) {
    if (!std::filesystem::exists(place.workspace)) co_return;
    const auto executor = co_await asio::this_coro::executor;
    supervisor_options options;
    options.storage = std::move(place);
    supervisor jobs(executor, options);
    const auto ids = co_await jobs.async_list();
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
