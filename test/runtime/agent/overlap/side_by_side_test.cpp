#include "test/runtime/agent/overlap/overlap_rig.hpp"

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

}  // namespace
}  // namespace whilst::test
