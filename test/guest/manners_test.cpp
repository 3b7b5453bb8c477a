#include "store/base/descriptor.hpp"
#include "test/guest/host.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <list>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

namespace whilst::test {
namespace {

/// Each signal's handler and flags, and whether it is blocked.
auto signal_state() {
    sigset_t blocked;
    ::pthread_sigmask(SIG_SETMASK, nullptr, &blocked);
    std::vector<std::tuple<void (*)(int), int, int>> state;
    for (int number = 1; number < NSIG; ++number) {
        struct sigaction action {};
        ::sigaction(number, nullptr, &action);
        state.emplace_back(action.sa_handler, action.sa_flags, ::sigismember(&blocked, number));
    }
    return state;
}

class ignored_signal {
public:
    explicit ignored_signal(int number) : number_(number), before_(std::signal(number, SIG_IGN)) {}
    ~ignored_signal() { static_cast<void>(std::signal(number_, before_)); }

private:
    int number_;
    void (*before_)(int);
};

class redirection {
public:
    redirection(int stream, const std::filesystem::path& file) : stream_(stream), before_(::dup(stream)) {
        static_cast<void>(std::fflush(nullptr));
        ::dup2(store::descriptor(::open(file.c_str(), O_WRONLY | O_APPEND)).get(), stream);
    }
    ~redirection() {
        static_cast<void>(std::fflush(nullptr));
        ::dup2(before_.get(), stream_);
    }

private:
    int stream_;
    store::descriptor before_;
};

pid_t start_own_child(const char* command) {
    const std::array<const char*, 4> words{"sh", "-c", command, nullptr};
    pid_t child = 0;
    REQUIRE(::posix_spawnp(&child, "sh", nullptr, nullptr, const_cast<char* const*>(words.data()), environ) == 0);
    return child;
}

job_end end_of_command(const host& place, const std::string& command) {
    loop events;
    supervisor jobs(events.executor(), {.storage = {place.workspace.path(), place.state.path()}});
    const job_record job = events.run(jobs.async_submit({.command = command}));
    const job_record ended = events.run(jobs.async_wait(job.id()));
    events.run(jobs.async_close(close_mode::cancel));
    return ended.end.value();
}

TEST_CASE_FIXTURE(host, "it starts no thread") {
    const auto before = own_entries("task");
    play_job([&] { REQUIRE(std::ranges::includes(before, own_entries("task"))); });
}

TEST_CASE_FIXTURE(host, "it changes no signal's disposition, nor the mask") {
    const auto before = signal_state();
    play_job([&] { REQUIRE((signal_state() == before)); });
    CHECK((signal_state() == before));
}

TEST_CASE_FIXTURE(host, "it prints nothing, and nor do its commands") {
    const auto file = state.write("printed");
    {
        const redirection out(STDOUT_FILENO, file);
        const redirection err(STDERR_FILENO, file);
        play_job();
    }
    CHECK(state.read("printed") == "");
}

TEST_CASE_FIXTURE(host, "it leaves no descriptor and no child") {
    const auto before = own_entries("fd");
    play_job();
    CHECK(own_entries("fd") == before);
    CHECK(::waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE_FIXTURE(host, "descriptors pass neither from the host to a command, nor from it to the host's children") {
    const auto inheritable = [] {
        auto names = own_entries("fd");
        std::erase_if(names, [](const std::string& name) { return ::fcntl(std::stoi(name), F_GETFD) != 0; });
        return names;
    };
    const store::descriptor careless(::open(state.write("private").c_str(), O_RDONLY));
    const auto before = inheritable();
    play_job([&] { REQUIRE(inheritable() == before); });
    const std::string listing = end_of_command(*this, "ls -l /proc/$$/fd/; true").content;
    CHECK(contains(listing, "/dev/null"));
    CHECK(!contains(listing, "private"));
}

TEST_CASE_FIXTURE(host, "it neither reaps nor signals the host's own children") {
    const pid_t living = start_own_child("exec sleep 300");
    const pid_t ended = start_own_child("exit 7");
    siginfo_t unreaped{};
    REQUIRE(::waitid(P_PID, static_cast<id_t>(ended), &unreaped, WEXITED | WNOWAIT) == 0);

    play_job();
    agent_rig rig;
    rig.use_processes();
    rig.run(rig.worker().jobs().async_submit({.command = "(setsid sleep 301 &); sleep 301"}));
    rig.until([] { return descendants_running("sleep 301").size() == 2; });
    rig.run(rig.worker().async_close());
    CHECK(descendants_running("sleep 301").empty());

    int status = 0;
    CHECK(::waitpid(living, &status, WNOHANG | WUNTRACED) == 0);
    REQUIRE(::waitpid(ended, &status, WNOHANG) == ended);
    CHECK(WEXITSTATUS(status) == 7);
}

TEST_CASE_FIXTURE(host, "it works in a host that ignores SIGCHLD") {
    const ignored_signal ignoring(SIGCHLD);
    play_job();
    CHECK(end_of_command(*this, "sh -c 'exit 3'; exit $(($? + 1))").exit_code == 4);
}

TEST_CASE_FIXTURE(host, "it works in a host that ignores SIGPIPE, and commands do not inherit that") {
    const ignored_signal ignoring(SIGPIPE);
    play_job();
    CHECK(end_of_command(*this, "yes | true; exit ${PIPESTATUS[0]}").exit_code == 128 + SIGPIPE);
}

TEST_CASE_FIXTURE(host, "a hundred agents share one context, which runs out of work once they are closed") {
    constexpr int count = 100;
    asio::io_context context;
    std::list<agent> agents;
    int served = 0;
    for (int i = 0; i < count; ++i) {
        const auto model = std::make_shared<scripted_model>();
        model->call({job_call("job", "echo own-$((" + std::to_string(i) + "))-end")});
        agent& worker = agents.emplace_back(context.get_executor(), options_for(model));
        worker.async_run("Go.", [&served, &worker, model, i](const std::exception_ptr& failure, const run_result&) {
            if (!failure && mentions(*model, "own-" + std::to_string(i) + "-end")) ++served;
            worker.async_close(close_mode::cancel, [](const std::exception_ptr& problem) { CHECK(!problem); });
        });
    }
    context.run();
    CHECK(served == count);
    CHECK(descendants().empty());
}

TEST_CASE_FIXTURE(host, "after a close in any mode, with a job running, the context runs out of work") {
    for (const auto mode : {close_mode::cancel, close_mode::keep_jobs, close_mode::detach}) {
        loop events;
        const auto model = std::make_shared<scripted_model>();
        model->call({job_call("job", "sleep 300")});
        agent worker(events.executor(), options_for(model));
        const auto running = events.start(worker.async_run("Go."));
        events.until([&] { return model->request_count() == 2; });
        const auto closing = events.start(worker.async_close(mode));
        events.context.run_for(std::chrono::seconds(60));
        CHECK(events.context.stopped());
        CHECK(closing.done());
        CHECK(error_from([&] { running.get(); }).code() == "agent_closed");
    }
}

}  // namespace
}  // namespace whilst::test
