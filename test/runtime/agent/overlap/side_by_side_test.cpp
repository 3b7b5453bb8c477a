#include "test/runtime/agent/overlap/overlap_rig.hpp"
#include "test/support/faulty_file_system.hpp"

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(overlap_rig, "reads run side by side, any other call keeps its place, and results are in order") {
    held = {"a", "b", "c", "d"};
    model->call({marked("look", "a"), marked("peek", "b"), marked("step", "c"), marked("look", "d")});
    const auto running = begin();
    CHECK(ran == "ab");
    release("b");
    CHECK(ran == "ab");
    release("a");
    CHECK(ran == "abc");
    release("c");
    release("d");
    finish(running);
    CHECK(told->story.starts_with("reply +a +b ~b -a -b +c -c +d -d"));
}

TEST_CASE_FIXTURE(overlap_rig, "ten reads run at a time, and the next starts as soon as any ends") {
    std::vector<tool_call> calls;
    for (const char mark : std::string("abcdefghijkl")) calls.push_back(marked("look", *held.emplace(1, mark).first));
    model->call(calls);
    begin();
    CHECK(ran == "abcdefghij");
    release("e");
    CHECK(ran == "abcdefghijk");
}

TEST_CASE_FIXTURE(overlap_rig, "a tool that overlaps its own calls does not run beside a read") {
    held = {"a", "b", "c"};
    model->call({marked("scout", "a"), marked("scout", "b"), marked("look", "c")});
    begin();
    CHECK(ran == "ab");
    release("a");
    CHECK(ran == "ab");
    release("b");
    CHECK(ran == "abc");
}

TEST_CASE_FIXTURE(overlap_rig, "a stop keeps the result that was waiting for an earlier call's") {
    held = {"a"};
    model->call({marked("scout", "a"), marked("scout", "b"), marked("step", "c")});
    auto running = begin();
    running.cancel();
    until([&] { return running.done(); });
    SUBCASE("in this process") {}
    SUBCASE("in the next") {
        restart(close_mode::cancel);
    }
    play("Go on.");
    CHECK(failed_with("a", "interrupted"));
    CHECK(result("b") == "b");
    CHECK(failed_with("c", "not_started"));
    CHECK(ran == "ab");
}

TEST_CASE_FIXTURE(overlap_rig, "saying that a tool may overlap does not spare it approval") {
    options.tools.back().effect = effect::executes;
    options.approver = [](const approval_request& request) -> awaitable<approval> {
        co_return approval{request.call_id != "b"};
    };
    held = {"a"};
    model->call({marked("scout", "a"), marked("scout", "b"), marked("scout", "c")});
    const auto running = begin();
    CHECK(ran == "ac");
    release("a");
    finish(running);
    CHECK(failed_with("b", "permission_denied"));
}

TEST_CASE_FIXTURE(overlap_rig, "a call is judged again only if it waited for another's question, which may cover it") {
    int rulings = 0;
    int questions = 0;
    options.policy = [&](const action& attempt) {
        if (attempt.tool_name != "glob") return ruling{permission::allow};
        ++rulings;
        return ruling{permission::ask};
    };
    options.approver = [&](const approval_request&) -> awaitable<approval> {
        ++questions;
        co_await time->sleep(std::chrono::seconds(1));
        co_return approval{.granted = true, .covers = approval::scope::same_tool};
    };
    model->call({call("x", "task", {{"description", "North."}}), call("y", "task", {{"description", "South."}})});
    model->call({call("a", "glob", {{"pattern", "*"}})});
    model->call({call("b", "glob", {{"pattern", "*"}})});
    const auto running = begin();
    until([&] { return rulings >= 2; });
    time->advance(std::chrono::seconds(1));
    finish(running);
    CHECK(questions == 1);
    CHECK(rulings == 3);
}

TEST_CASE_FIXTURE(overlap_rig, "consecutive foreground subagents work at once") {
    model->call({call("x", "task", {{"description", "North."}}), call("y", "task", {{"description", "South."}})});
    const auto think = [this](const model_request& request) -> awaitable<model_reply> {
        model_reply reply;
        reply.message.text = "Found " + request.messages.front()->text;
        co_await time->sleep(std::chrono::seconds(1));
        co_return reply;
    };
    model->then(think).then(think);
    const auto running = begin();
    until_requests(3);
    time->advance(std::chrono::seconds(1));
    finish(running);
    CHECK(result("x") == "Found North.");
    CHECK(result("y") == "Found South.");
}

TEST_CASE_FIXTURE(overlap_rig, "a hook's stop in one subagent stops the one beside it") {
    const auto stop = [](const hook_input&) -> awaitable<hook_output> {
        hook_output output;
        output.stops_run = true;
        co_return output;
    };
    options.hooks.push_back({hook_event::post_tool_use, {"glob"}, stop});
    model->call({call("x", "task", {{"description", "North."}}), call("y", "task", {{"description", "South."}})});
    const auto think = [this](const model_request&) -> awaitable<model_reply> {
        model_reply reply;
        reply.message.calls.push_back(call("g", "glob", {{"pattern", "*"}}));
        const std::chrono::seconds pause(model->request_count() == 2 ? 1 : 1000);
        co_await time->sleep(pause);
        co_return reply;
    };
    model->then(think).then(think);
    const auto running = begin();
    until_requests(3);
    time->advance(std::chrono::seconds(1));
    CHECK(error_from([&] { finish(running); }).code() == "hook_blocked");
    CHECK(model->request_count() == 3);
}

TEST_CASE_FIXTURE(overlap_rig,
                  "a refusal behind a running call is told at once, and it outlasts a stop, as a hook's context does") {
    const auto add_context = [](const hook_input&) -> awaitable<hook_output> {
        hook_output output;
        output.additional_context = "CONTEXT";
        co_return output;
    };
    options.hooks.push_back({hook_event::post_tool_use, {"scout"}, add_context});
    options.tools.back().effect = effect::executes;
    options.approver = [](const approval_request& request) -> awaitable<approval> {
        co_return approval{request.call_id != "b"};
    };
    held = {"a"};
    model->call({marked("scout", "a"), marked("scout", "b"), marked("scout", "c")});
    auto running = begin();
    CHECK(told->story == "reply +a +b ~b +c ~c");
    running.cancel();
    until([&] { return running.done(); });
    play("Go on.");
    CHECK(failed_with("b", "permission_denied"));
    CHECK(result("c") == "c\n\nCONTEXT");
}

TEST_CASE_FIXTURE(overlap_rig, "calls that arrive together share one sync, and one that comes later has its own") {
    const auto disk = std::make_shared<faulty_file_system>(std::vector{workspace.path(), state.path()});
    options.storage.files = disk;
    const auto durable_log = [&] { return disk->after_power_cut()->peek(log_path()).value_or(""); };
    held = {"a", "b", "c"};
    will_stream();
    begin();
    until([&] { return streaming != nullptr; });
    arrive(marked("step", "a"));
    whole.message.calls.push_back(marked("step", "b"));
    whole.message.calls.push_back(marked("step", "c"));
    const std::string before_first = durable_log();
    CHECK(contains(before_first, R"("id":"a")"));
    end_stream();
    release("a");
    const std::string before_second = durable_log();
    CHECK(contains(before_second, R"("id":"c")"));
    release("b");
    CHECK(ran == "abc");
    CHECK(durable_log() == before_second);
}

TEST_CASE_FIXTURE(overlap_rig, "a hook's stop does not outlast a turn that the user stopped") {
    const auto stop = [](const hook_input&) -> awaitable<hook_output> {
        hook_output output;
        output.stops_run = true;
        co_return output;
    };
    options.hooks.push_back({hook_event::post_tool_use, {"peek"}, stop});
    held = {"a"};
    model->call({marked("look", "a"), marked("peek", "b")});
    const auto running = begin();
    worker().stop_turn();
    CHECK(finish(running).stopped);
    CHECK(play("Go on.").text == "done");
}

}  // namespace
}  // namespace whilst::test
