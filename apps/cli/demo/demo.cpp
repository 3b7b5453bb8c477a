#include "apps/cli/demo/demo.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/demo/demo_crash.hpp"
#include "apps/cli/demo/demo_scenes.hpp"
#include "apps/cli/frontends/run/task.hpp"
#include "apps/cli/terminal/approval.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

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

/// Plays the user's part: makes a scene's remark whilst the agent waits for a job.
class scripted_user {
public:
    scripted_user(host& program, const scene& played) : program_(program), played_(played), cue_(program.executor()) {}

    void on_model_stop() { cue_.notify_all(); }

    awaitable<void> remark(session& current) {
        const auto timer = real_clock();
        co_await cue_.wait();
        co_await timer->sleep(dramatic_pause);
        const char* label = played_.remark_urgency == urgency::interrupt ? "[USER INTERRUPTS]" : "[USER]";
        program_.screen().entry(tone::urgent, label, played_.remark);
        current.submit(commands::send{played_.remark, played_.remark_urgency});
    }

private:
    host& program_;
    const scene& played_;
    condition cue_;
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

task cast_agent(const scene& played, const storage& stage, std::function<void()> on_model_stop) {
    auto options = assemble_agent(configuration::of_environment(), stage.workspace);
    options.storage = stage;
    options.model = make_demo_model(played.script, std::move(on_model_stop));
    options.approver = approve_everything;
    return {.agent = std::move(options), .prompt = played.prompt, .is_temporary = true};
}

awaitable<int> play_plainly(host& program, const scene& played, const std::filesystem::path& folder) {
    const storage stage = stage_in(folder);
    set_stage(stage);
    scripted_user user(program, played);
    task work = cast_agent(played, stage, [&user] { user.on_model_stop(); });
    if (!played.remark.empty()) work.input = std::bind_front(&scripted_user::remark, &user);
    co_return co_await perform(program, std::move(work));
}

awaitable<int> resume_after_crash(host& program, const scene& played, const storage& stage) {
    task work = cast_agent(played, stage, [] {});
    work.agent.conversation = newest_conversation;
    work.prompt.clear();
    co_return co_await perform(program, std::move(work));
}

awaitable<int> play_crash(host& program, const scene& played, const std::filesystem::path& folder) {
    const storage stage = stage_in(folder);
    int status = co_await program.interruptibly(start_and_kill_agent(program, folder, dramatic_pause));
    if (status == exit_status::done) status = co_await program.interruptibly(watch_orphaned_jobs(program, stage));
    try {
        if (status == exit_status::done) status = co_await resume_after_crash(program, played, stage);
    } catch (const std::exception& failure) {
        status = program.report(failure);
    }
    if (status != exit_status::done) co_await stop_orphaned_jobs(stage);
    co_return status;
}

awaitable<int> play_scenes(host& program) {
    console& screen = program.screen();
    screen.entry(tone::urgent, "[DEMO]",
                 "The model and the user are scripted. The jobs, their output and the times are real.");
    const auto scenes = demo_scenes();
    int status = exit_status::done;
    for (std::size_t i = 0; i < scenes.size() && status == exit_status::done && program.signal() == 0; ++i) {
        const scene& played = scenes[i];
        screen.stream("\n");
        screen.entry(tone::urgent, fmt::format("[SCENE {}/{}]", i + 1, scenes.size()), played.title);
        screen.entry(tone::urgent, "[USER]", played.prompt);
        const temporary_folder folder;
        const auto play = played.crashes ? play_crash : play_plainly;
        status = co_await play(program, played, folder.path());
    }
    co_return status;
}

}  // namespace

int play_demo() {
    host program;
    return program.run(play_scenes(program));
}

int play_doomed_agent(const std::filesystem::path& folder) {
    const scene played = crash_scene();
    const storage stage = stage_in(folder);
    set_stage(stage);
    host program;
    task work = cast_agent(played, stage, [] { std::cout << "waiting\n" << std::flush; });
    return program.run(perform(program, std::move(work)));
}

}  // namespace whilst::cli
