#include "test/tools/checkpoints/undo_rig.hpp"

namespace whilst::test {
namespace {

using tools::undo_doubt;
using doubts = std::map<std::string, undo_doubt>;

struct shared_tree : undo_rig {
    /// Has `ours` stop in the middle of a turn, with its step begun, until `go_on`.
    void pause_in_turn() {
        ours.model->then([this](const model_request&) { return reply_when_released(); });
        paused = start(ours.worker->async_run("Take long."));
        until([this] { return is_paused; });
    }
    void go_on() {
        is_paused = false;
        released.notify_all();
        finish(*paused);
    }
    /// As `whilst undo` plans it.
    tools::undo_plan newest_plan() {
        supervisor whole(executor(), {.storage = options.storage});
        const auto planned = start(ours.saved->plan_undo(whole));
        until([&] { return planned.done(); });
        run(whole.async_close());
        return planned.get();
    }

    undoable_conversation theirs{*this, options};

private:
    awaitable<model_reply> reply_when_released() {
        is_paused = true;
        while (is_paused) co_await released.wait();
        co_return model_reply{.message = {.role = role::assistant, .text = "done"}};
    }

    condition released{executor()};
    bool is_paused = false;
    std::optional<pending<run_result>> paused;
};

TEST_CASE_FIXTURE(shared_tree, "each conversation undoes its own steps, and the workspace the newest") {
    turn("echo ours >a");
    let_time_pass();
    theirs.turn(running("echo theirs >b"));
    CHECK(newest_plan().restored == names{"b"});
    CHECK(ours.undo().doubtful.empty());
    CHECK(sh("cat a b") == "a\ntheirs\n");
    CHECK(newest_plan().steps.at(0).is_undo);
}

TEST_CASE_FIXTURE(shared_tree, "beside another conversation, only a file tool's change is sure") {
    ours.will_write("new/ours", "1").will_write("both", "1").will_write("a", "1").will_act(running("touch by-ours"));
    pause_in_turn();
    CHECK(error_from([&] { ours.plan(); }).code() == errc::agent_busy);
    theirs.will_write("theirs", "2").will_write("both", "22").will_act(running("touch by-theirs; echo 2 >>a")).play();
    go_on();
    const auto plan = ours.plan();
    CHECK(plan.doubtful == doubts{{"a", undo_doubt::other_conversation},
                                  {"by-ours", undo_doubt::other_conversation},
                                  {"by-theirs", undo_doubt::other_conversation}});
    CHECK(ours.undo().removed == names{"new/ours"});
    CHECK_FALSE(workspace.has("new"));
    CHECK(workspace.has("by-theirs"));
    ours.undo(2, true);
    CHECK(sh("cat a theirs both; ls by-* 2>/dev/null || :") == "a\n222");
}

TEST_CASE_FIXTURE(shared_tree, "a conversation in a folder of the same tree counts as company") {
    sh("mkdir sub");
    agent_options below = options;
    below.storage.workspace /= "sub";
    undoable_conversation inner(*this, below);
    ours.will_act(running("echo ours >a"));
    pause_in_turn();
    inner.turn(running("touch sub/theirs"));
    go_on();
    CHECK(ours.plan().doubtful.contains("sub/theirs"));
}

TEST_CASE_FIXTURE(shared_tree, "another conversation's job counts as company") {
    theirs.will_start_job().play();
    turn("echo ours >a");
    CHECK(ours.plan().doubtful == doubts{{"a", undo_doubt::other_conversation}});
}

TEST_CASE_FIXTURE(shared_tree, "what another conversation removes after a job has ended is not the job's") {
    ours.will_start_job().play();
    sh("rm a");
    ours.end_job(0);
    let_time_pass();
    theirs.turn(running("rm b"));
    CHECK(ours.plan().restored == names{"a"});
}

TEST_CASE_FIXTURE(shared_tree, "what another conversation's undo does meanwhile is its own") {
    theirs.turn(running("touch theirs"));
    let_time_pass();
    ours.will_act(running("echo ours >a"));
    pause_in_turn();
    theirs.undo();
    go_on();
    CHECK(ours.undo(1, true).restored == names{"a"});
    CHECK_FALSE(workspace.has("theirs"));
}

TEST_CASE_FIXTURE(undo_rig, "the user's edit whilst no command runs is not taken back unasked") {
    SUBCASE("in a turn with no command") {
        ours.will_write("a", "model").will_stop_after(editing("echo mine >b"));
    }
    SUBCASE("between two commands") {
        ours.will_act(running("echo 1 >a")).will_think_during(editing("echo mine >b")).will_act(running("echo 2 >a"));
    }
    ours.play();
    CHECK(ours.plan().doubtful == doubts{{"b", undo_doubt::no_command}});
    ours.undo();
    CHECK(sh("cat a b") == "a\nmine\n");
    ours.play("Next.");
    const auto& messages = ours.model->last_request();
    CHECK(contains(messages[messages.size() - 2]->text, "were not taken back: b."));
}

TEST_CASE_FIXTURE(undo_rig, "the user's edit to a file that the model also wrote is in doubt") {
    SUBCASE("after it") {
        ours.will_write("a", "model").will_think_during(editing("echo mine >>a"));
    }
    SUBCASE("before it") {
        ours.will_write("b", "model").will_think_during(editing("echo mine >>a")).will_write("a", "model");
    }
    ours.will_act([] {}).play();
    CHECK(ours.plan().doubtful == doubts{{"a", undo_doubt::edited_too}});
}

TEST_CASE_FIXTURE(undo_rig, "what the turn's own commands and file tools do to each other's files is not in doubt") {
    ours.will_act(running("echo command >>a"))
        .will_think_during(editing("true"))
        .will_write("a", "model")
        .will_write("d/new", "x");
    ours.will_think_during(editing("true")).will_act(running("mv d moved")).play();
    CHECK(ours.plan().removed == names{"moved/new"});
    CHECK(ours.plan().doubtful.empty());
}

TEST_CASE_FIXTURE(undo_rig, "the user's edit between two jobs of a turn is in doubt") {
    condition released(executor());
    bool is_released = false;
    const auto think = [&](const model_request&) -> awaitable<model_reply> {
        while (!is_released) co_await released.wait();
        model_reply reply{.message = {.role = role::assistant}};
        reply.message.calls.push_back(job_call("second", "slow"));
        co_return reply;
    };
    ours.will_start_job().model->then(think);
    const auto running_turn = start(ours.worker->async_run("Go."));
    until([&] { return ours.model->request_count() == 2; });
    ours.end_job(0);
    editing("echo mine >a")();
    is_released = true;
    released.notify_all();
    finish(running_turn);
    ours.end_job(1);
    CHECK(ours.plan().doubtful == doubts{{"a", undo_doubt::no_command}});
}

TEST_CASE_FIXTURE(undo_rig, "the user's edit during a turn that only looked can be passed over") {
    turn("echo turn >a");
    ours.will_act([] {}).will_stop_after(editing("touch mine")).play();
    CHECK(ours.undo().is_empty());
    CHECK(ours.undo(2).restored == names{"a"});
    CHECK(workspace.has("mine"));
}

TEST_CASE_FIXTURE(undo_rig, "a hook's changes are the turn's") {
    const auto format = [this](const hook_input&) -> awaitable<hook_output> {
        sh("echo formatted | tee a b");
        co_return hook_output{};
    };
    options.hooks.push_back({.event = hook_event::post_tool_use, .tools = {"write_file"}, .run = format});
    undoable_conversation hooked(*this, options);
    hooked.will_write("a", "model").play();
    CHECK(hooked.undo().restored == names{"a", "b"});
}

TEST_CASE_FIXTURE(undo_rig, "a background subagent's step is that of the turn that started it") {
    condition released(executor());
    const auto think = [&](const model_request&) -> awaitable<model_reply> {
        co_await released.wait();
        model_reply reply{.message = {.role = role::assistant}};
        reply.message.calls.push_back(call("w", "write_file", {{"path", "made"}, {"content", "x"}}));
        co_return reply;
    };
    const auto route = [&](const model_request& request) -> awaitable<model_reply> {
        if (request.messages.back()->text == "Work.") co_return co_await think(request);
        co_return model_reply{.message = {.role = role::assistant, .text = "done"}};
    };
    ours.model->call({call("t", "task", {{"description", "Work."}, {"run_in_background", true}})})
        .then(route)
        .then(route);
    ours.play("First.");
    until([&] { return ours.model->request_count() == 3; });
    ours.will_write("a", "second").play("Second.");
    released.notify_all();
    until([&] { return ours.worker->jobs().running().empty(); });
    const auto steps = ours.steps();
    REQUIRE(steps.size() == 2);
    CHECK((steps[1].prompt == "First." && steps[1].files == names{"made"}));
}

TEST_CASE_FIXTURE(undo_rig, "what a job changes belongs to the turn that started it") {
    ours.will_act(running("echo turn >a")).will_start_job().play("First.");
    sh("rm untracked");
    const error refusal = error_from([&] { ours.plan(); });
    CHECK((refusal.code() == errc::background_job_state && contains(refusal.what(), "bg_0001")));

    SUBCASE("and a later edit of the user's does not") {
        ours.end_job(0);
        let_time_pass();
        sh("echo mine >b");
        CHECK(ours.plan().doubtful == doubts{{"untracked", undo_doubt::job}});
        CHECK(ours.undo(1, true).left.contains("b"));
        CHECK(sh("cat a b untracked") == "a\nmine\nu\n");
    }
    SUBCASE("even if a later turn comes first") {
        ours.will_write("b", "second").will_stop_after(running("touch late")).play("Second.");
        CHECK(ours.undo().restored == names{"b"});
        sh("touch later");
        ours.end_job(0);
        CHECK(ours.steps().at(2).files == names{"a", "late", "later", "untracked"});
        ours.undo(3, true);
        CHECK(sh("cat a b untracked; ls late* 2>/dev/null || :") == "a\nb\r\nu\n");
    }
    SUBCASE("and it puts a later turn's commands in doubt") {
        turn("touch anyones");
        CHECK(ours.plan().doubtful == doubts{{"anyones", undo_doubt::job}});
    }
    SUBCASE("and so does what the model does when it hears of the end") {
        ours.end_job(0);
        ours.will_write("b", "fixed").play("");
        sh("touch mine");
        CHECK(ours.steps().size() == 1);
        CHECK(ours.plan().steps.at(0).files == names{"a", "b", "untracked"});
    }
}

TEST_CASE_FIXTURE(undo_rig, "a service does not hold up an undo, and its step ends with the next") {
    ours.will_act(running("echo turn >a")).will_start_job({{"service", true}}).play();
    editing("touch served")();
    turn("echo turn >b");
    CHECK(ours.plan().doubtful.empty());
    editing("touch mine")();
    CHECK(ours.undo(2, true).removed == names{"served"});
    CHECK(sh("cat a b mine") == "a\nb\r\n");
}

TEST_CASE_FIXTURE(undo_rig, "what a job changes during a wait is in doubt only if the wait is long") {
    undoable_conversation waiting(*this, options, true);
    waiting.will_start_job().model->call({call("w", "wait_background_jobs")});
    const auto running_turn = start(waiting.worker->async_run("Go."));
    until([&] { return time->delays.contains(std::chrono::seconds(10)); });
    sh("touch early");
    time->advance(std::chrono::seconds(10));
    until([&] { return error_from([&] { waiting.plan(); }).code() == errc::background_job_state; });
    editing("touch late")();
    waiting.jobs->jobs.at(0)->finish();
    finish(running_turn);
    CHECK(waiting.plan().removed == names{"early", "late"});
    CHECK(waiting.plan().doubtful == doubts{{"late", undo_doubt::job}});
}

TEST_CASE_FIXTURE(undo_rig, "a turn that goes on in a later process is one step, and a new message begins another") {
    turn("echo first >a");
    options.conversation = ours.worker->conversation_id();
    SUBCASE("the same turn") {
        ours.worker->post({.kind = "news"});
    }
    SUBCASE("another") {
        ours.play("Second.");
        ours.worker->post({.kind = "news"});
    }
    const std::size_t turns = ours.model->request_count() - 1;
    run(ours.worker->async_close());
    undoable_conversation later(*this, options);
    later.will_act(running("echo later >b")).play("");
    CHECK(later.steps().size() == turns);
}

TEST_CASE_FIXTURE(shared_tree, "a step that is older than what cannot be undone needs a yes") {
    const scratch outside;
    outside.write("only-copy");
    sh("echo build >>.git/info/exclude; mkdir -p build/in; touch build/in/notes");
    let_time_pass();
    turn("echo turn >a");
    names unsaved;
    SUBCASE("a loss in its own conversation") {
        turn("rm .env");
        unsaved = {".env"};
    }
    SUBCASE("in another") {
        theirs.turn(running("rm .env"));
        unsaved = {".env"};
    }
    SUBCASE("by a job") {
        ours.will_start_job().play();
        sh("rm .env");
        ours.end_job(0);
        unsaved = {".env"};
    }
    SUBCASE("of a whole folder that a build fills") {
        turn("rm -r build");
        unsaved = {"build/"};
    }
    SUBCASE("a file tool's write there") {
        ours.will_write("build/in/notes", "new").play();
        unsaved = {"build/in/notes"};
    }
    SUBCASE("a file tool's write in .git") {
        ours.will_write(".git/info/more", "new").play();
        unsaved = {".git/info/more"};
    }
    SUBCASE("a file that is moved in") {
        turn("mv " + outside.path().native() + "/only-copy .");
    }
    SUBCASE("a commit") {
        turn("git commit -qam more");
    }
    const auto plan = newest_plan();
    CHECK(plan.unsaved == unsaved);
    CHECK(plan.built.empty());
    CHECK(plan.doubtful == doubts{{"a", undo_doubt::earlier_step}});
}

}  // namespace
}  // namespace whilst::test
