#include "apps/cli/demo/demo.hpp"

#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/frontends/run/task.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "runtime/linux/system.hpp"
#include "runtime/process/start_steps.hpp"

#include <fmt/format.h>

#include <csignal>
#include <fstream>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

namespace whilst::cli {
namespace {

// How long a job has run when the user speaks up, or the agent is killed.
constexpr duration dramatic_pause{400};

class temporary_folder {
public:
    temporary_folder() {
        auto name = (std::filesystem::temp_directory_path() / "whilst-demo-XXXXXX").string();
        if (::mkdtemp(name.data()) == nullptr) {
            throw std::system_error(errno, std::generic_category(), "cannot make " + name);
        }
        path_ = name;
    }
    temporary_folder(const temporary_folder&) = delete;
    temporary_folder& operator=(const temporary_folder&) = delete;
    ~temporary_folder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::filesystem::path& path() const { return path_; }

private:
    std::filesystem::path path_;
};

class demo_model : public model {
public:
    /// `on_stop` is called with each reply that calls no tool.
    demo_model(const scene& played, std::function<void()> on_stop) : played_(played), on_stop_(std::move(on_stop)) {}

    awaitable<model_reply> complete(const model_request& request) override {
        co_await yield();
        model_reply reply;
        reply.message = played_.script(request);
        std::size_t number = request.messages.size();
        for (auto& call : reply.message.calls) call.id = fmt::format("call_{}", number++);
        if (reply.message.calls.empty()) on_stop_();
        co_return reply;
    }

private:
    const scene& played_;
    std::function<void()> on_stop_;
};

/// This program, started as the agent to be killed. It is signalled through a descriptor, which can never come to mean
/// another process.
class doomed_agent {
public:
    explicit doomed_agent(const std::filesystem::path& folder) {
        store::descriptor theirs;
        std::tie(output_, theirs) = keeper::make_pipe();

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

    /// The child writes to its stdout once it waits for its job.
    awaitable<void> kill_when_waiting() {
        co_await until_ready(output_.get(), ready_to::read);
        if (read_if_ready(output_.get(), "the agent's output") == "")
            throw std::runtime_error("the demo's second agent ended too early");
        const auto timer = real_clock();
        co_await timer->sleep(dramatic_pause);
        co_await stop(SIGKILL);
    }

    bool was_killed() const { return WIFSIGNALED(status_) && WTERMSIG(status_) == SIGKILL; }

    awaitable<void> stop(int signal) {
        os::signal_by_descriptor(handle_.get(), signal);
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

storage stage_in(const std::filesystem::path& folder) {
    return {.workspace = folder / "workspace", .state_home = folder / "state"};
}

void set_stage(const storage& stage) {
    if (!std::filesystem::create_directory(stage.workspace))
        throw usage_error(stage.workspace.string() + " exists already");
    for (const auto& [name, content] : demo_files()) {
        std::ofstream file(stage.workspace / name);
        if (!(file << content).flush()) throw std::runtime_error("cannot write " + (stage.workspace / name).string());
    }
}

/// Plays the user's part: makes a scene's remark, if it has one, whilst the agent waits for a job.
awaitable<void> make_remark(console& screen, const scene& played, condition& model_stopped, session& current) {
    current.submit(commands::finish{});
    if (played.remark.empty()) co_return;
    const auto timer = real_clock();
    co_await model_stopped.wait();
    co_await timer->sleep(dramatic_pause);
    screen.entry(tone::urgent, played.remark_urgency == urgency::interrupt ? "[USER INTERRUPTS]" : "[USER]",
                 played.remark);
    current.submit(commands::send{played.remark, played.remark_urgency});
}

enum class part { whole, until_killed, after_crash };

awaitable<int> play_part(host& program, const scene& played, const storage& stage, part which) {
    if (which != part::after_crash) set_stage(stage);
    condition model_stopped(program.executor());
    assembled_agent parts{configuration::of_environment()};
    parts.options = assemble_agent(parts.settings, stage.workspace);
    parts.options.storage = stage;
    parts.options.approver = approve_everything;
    parts.options.model = std::make_shared<demo_model>(played, [&] {
        model_stopped.notify_all();
        if (which == part::until_killed) program.out().write("waiting\n");
    });
    const invocation asked{.conversation = which == part::after_crash ? newest_conversation : ""};
    task work{.prompt = which == part::after_crash ? "" : played.prompt, .is_temporary = true};
    work.input = std::bind_front(make_remark, std::ref(program.screen()), std::cref(played), std::ref(model_stopped));
    co_return co_await perform(program, asked, std::move(parts), std::move(work));
}

/// The child has been reaped when this ends, also if it is cancelled.
awaitable<void> start_and_kill_agent(console& screen, const std::filesystem::path& folder) {
    // The child writes to the same stderr.
    co_await screen.drain();
    doomed_agent child(folder);
    co_await on_failure(child.kill_when_waiting(), child.stop(SIGTERM));
    const char* fate = child.was_killed() ? "is dead" : "has ended";
    screen.entry(tone::bad, "[DEMO]", fmt::format("kill -9 {}: the agent {}.", child.id(), fate));
}

/// Waits for the jobs as `whilst jobs wait` would.
awaitable<void> tell_each_end(console& screen, supervisor& jobs) {
    const auto ids = co_await jobs.async_list();
    for (const auto& id : ids) {
        const job_record job = co_await jobs.async_wait(id);
        screen.entry(tone::quiet, "[DEMO]",
                     fmt::format("with no agent alive, {} has {}", job.spec.name, to_string(job.status())));
    }
    screen.entry(tone::bad, "[DEMO]", "Another agent resumes the conversation.");
}

/// A close would spare these jobs, since another process started them.
awaitable<void> stop_orphaned_jobs(console& screen, supervisor& jobs) {
    const auto ids = co_await jobs.async_list();
    for (const auto& id : ids) {
        try {
            co_await jobs.async_cancel(id);
        } catch (const error& refusal) {
            if (refusal.code() != errc::background_job_state) screen.complain(refusal.what());
        }
    }
}

awaitable<int> play_crash(host& program, const scene& played, const std::filesystem::path& folder) {
    const storage stage = stage_in(folder);
    int status = co_await program.interruptibly(start_and_kill_agent(program.screen(), folder));
    if (!exists(stage.workspace)) co_return status;
    agent_options watcher{.storage = stage};
    const workspace home = open_workspace(program, watcher);
    if (status == exit_status::done)
        status = co_await program.interruptibly(tell_each_end(program.screen(), home.jobs()));
    // Every job has ended by now, unless the watch was cut short.
    co_await finally(stop_orphaned_jobs(program.screen(), home.jobs()), home.async_close());
    if (status == exit_status::done) status = co_await play_part(program, played, stage, part::after_crash);
    co_return status;
}

}  // namespace

awaitable<int> run_demo(host& program, const invocation& asked) {
    const auto scenes = demo_scenes();
    if (!asked.id.empty()) {
        const storage stage = stage_in(asked.id);
        co_return co_await play_part(program, scenes.back(), stage, part::until_killed);
    }
    console& screen = program.screen();
    screen.entry(tone::urgent, "[DEMO]",
                 "The model and the user are scripted. The jobs, their output and the times are real.");
    int status = exit_status::done;
    for (std::size_t i = 0; i < scenes.size() && status == exit_status::done && program.signal() == 0; ++i) {
        const scene& played = scenes[i];
        screen.stream("\n");
        screen.entry(tone::urgent, fmt::format("[SCENE {}/{}]", i + 1, scenes.size()), played.title);
        screen.entry(tone::urgent, "[USER]", played.prompt);
        const temporary_folder folder;
        const storage stage = stage_in(folder.path());
        auto playing = played.crashes ? play_crash(program, played, folder.path())
                                      : play_part(program, played, stage, part::whole);
        status = co_await std::move(playing);
    }
    co_return status;
}

}  // namespace whilst::cli
