#include "runtime/sandbox/temporary_folder.hpp"
#include "test/support/process_rig.hpp"

#include <whilst/tool_server.hpp>

#include <doctest/doctest.h>

#include <fstream>

namespace whilst::test {
namespace {

struct sweeping_rig : process_rig {
    sweeping_rig() = default;
    sweeping_rig(const sweeping_rig&) = delete;
    sweeping_rig& operator=(const sweeping_rig&) = delete;
    ~sweeping_rig() { std::filesystem::remove_all(temporary); }

    /// As a command of its own would.
    void in_another_process(const std::function<void(whilst::workspace&)>& act) {
        workspace_options shared{{.storage = place}};
        shared.log_budget = options.log_budget;
        whilst::workspace home(executor(), shared);
        act(home);
        run(home.async_close(close_mode::keep_jobs));
    }

    void prune(duration max_age) {
        in_another_process([&](auto& home) { run(home.async_prune({.budget = {.max_age = max_age}})); });
    }

    picture new_picture(char mark) const { return store_picture(place, std::string("\x89PNG\r\n\x1a\n....") + mark); }

    storage place = options.storage.resolved();
    std::filesystem::path temporary = make_temporary_folder(place);
};

TEST_CASE_FIXTURE(sweeping_rig, "a picture goes once it is old, and no conversation or inbox has it") {
    const picture told = new_picture('a');
    const picture waiting = new_picture('b');
    const picture orphan = new_picture('c');
    worker().send("Look.", urgency::immediate, {told});
    play("");
    worker().send("And this.", urgency::immediate, {waiting});

    prune({});
    CHECK_MESSAGE(state.has(orphan.file), "a live agent may be about to log it");
    run(worker().async_close());
    prune(std::chrono::days(1));
    CHECK(state.has(orphan.file));
    prune({});
    CHECK_FALSE(state.has(orphan.file));
    CHECK(state.read(told.file).starts_with("\x89PNG"));
    CHECK(state.has(waiting.file));
}

TEST_CASE_FIXTURE(sweeping_rig,
                  "text that was too long for the model stays whilst an agent is alive, unless room is short") {
    model->call({{"c", "shell", R"({"command":"seq 100000"})"}});
    play("Count.");
    const auto logs = [&] { return place.files->list(records.logs_folder()).size(); };
    prune({});
    REQUIRE(logs() == 1);
    SUBCASE("the agent closes") {
        run(worker().async_close());
        prune({});
    }
    SUBCASE("room is short") {
        in_another_process([&](auto& home) { run(home.async_prune({.budget = {.max_age = {}, .max_bytes = 0}})); });
    }
    CHECK(logs() == 0);
}

TEST_CASE_FIXTURE(sweeping_rig, "a conversation that cannot be opened does not stop pruning") {
    job_record job;
    in_another_process([&](auto& home) {
        job = run(home.jobs().async_wait(run(home.jobs().async_submit({.command = "echo x"})).id()));
    });
    create_directories(place.state_folder() / "conversations");
    create_symlink(workspace.write("moved"),
                   place.state_folder() / "conversations" / (job.id().substr(0, 28) + "00000000.jsonl"));
    prune({});
    CHECK_FALSE(state.has(job.output_file()));
}

TEST_CASE_FIXTURE(sweeping_rig, "the sandbox's temporary files go, but not whilst a job runs, nor through a link") {
    const auto outside = workspace.write("outside/kept");
    std::filesystem::create_directories(temporary / "cache/deep");
    std::ofstream(temporary / "cache/deep/file") << "x";
    std::filesystem::create_directory_symlink(outside.parent_path(), temporary / "link");
    permissions(temporary / "cache/deep", std::filesystem::perms::owner_write, std::filesystem::perm_options::remove);

    const job_record job = submit("sleep 300");
    prune({});
    CHECK(exists(temporary / "cache/deep/file"));
    run(worker().jobs().async_cancel(job.id()));
    prune(std::chrono::days(1));
    CHECK(exists(temporary / "cache/deep/file"));
    prune({});
    CHECK(is_empty(temporary));
    CHECK(exists(outside));
}

TEST_CASE_FIXTURE(sweeping_rig, "a tool server keeps logs within their budget") {
    options.log_budget = log_budget{.max_bytes = 300'000};
    tool_server server(executor(), options);
    for (int i = 0; i < 4; ++i) run(server.call("shell", {{"command", "yes | head -c 200000"}}));
    until([&] { return place.files->list(records.logs_folder()).size() == 1; });
    run(server.close());
}

TEST_CASE_FIXTURE(sweeping_rig, "output that was logged with no owner makes expiry due for the next command") {
    options.log_budget = log_budget{.max_bytes = 100'000};
    job_record job;
    in_another_process([&](auto& home) {
        job = run(home.jobs().async_submit({.command = "until [ -e go ]; do sleep 0.01; done; yes | head -c 900000"}));
        run(home.async_expire());
    });
    workspace.write("go");
    until([&] { return records.load(job.id()).value().end && !records.is_claimed(job.id()); });
    in_another_process([&](auto& home) { run(home.async_expire()); });
    CHECK_FALSE(state.has(job.output_file()));
    CHECK(records.load(job.id()).value().status() == job_status::completed);
}

TEST_CASE_FIXTURE(sweeping_rig, "a confined command that has no record and no conversation keeps its temporary files") {
    const scratch home;
    options.confinement = std::make_shared<confinement>(
        options.storage, confinement_options{.mode = mode::automatic, .home = home.path()});
    options.policy = default_policy;
    tool_server server(executor(), options);
    const auto calling = start(server.call(
        "shell",
        {{"command", "echo KEPT >$TMPDIR/f; touch made; until [ -e go ]; do sleep 0.01; done; cat $TMPDIR/f"}}));
    until([&] { return workspace.has("made"); });
    prune({});
    workspace.write("go");
    CHECK(finish(calling).text == "KEPT\n");
    run(server.close());
}

TEST_CASE_FIXTURE(sweeping_rig, "a deleted conversation's inbox goes, and is counted") {
    worker().send("Unread.");
    run(worker().async_close());
    prune({});
    const auto inbox = place.state_folder() / "inbox" / worker().conversation_id();
    REQUIRE(exists(inbox));
    std::filesystem::remove_all(place.state_folder() / "conversations");
    in_another_process([&](auto& home) { CHECK(run(home.async_prune({.budget = {.max_age = {}}})).other_files == 1); });
    CHECK_FALSE(exists(inbox));
}

TEST_CASE_FIXTURE(sweeping_rig, "whatever a sweeper throws is a problem, and no failure") {
    std::string problems;
    workspace_options shared{{.storage = place, .on_problem = [&](std::string_view line) { problems += line; }}};
    shared.sweepers.emplace_back(
        [](const storage&, duration) -> awaitable<std::size_t> { throw std::runtime_error("no broom"); });
    const whilst::workspace home(executor(), shared);
    run(home.async_prune({}));
    run(home.async_close());
    CHECK(problems == "no broom");
}

}  // namespace
}  // namespace whilst::test
