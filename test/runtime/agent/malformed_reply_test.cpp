#include "test/support/agent_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(agent_rig, "a reply that does nothing is asked for again, three times at most") {
    std::string slip;
    SUBCASE("empty") {}
    SUBCASE("a call in tags") {
        slip = "I will look.\n<tool_call>{\"name\": \"glob\"}</tool_call>";
    }
    SUBCASE("a call as JSON") {
        slip = "```json\n{\"name\": \"shell\", \"arguments\": {\"command\": \"ls\"}}\n```";
    }
    model->say(slip).say(slip).say(slip).say("the answer");
    CHECK(play().text == "the answer");
    for (int i = 0; i < 5; ++i) model->say(slip);
    CHECK_THROWS_WITH(play(), doctest::Contains("no answer in 4 tries"));
}

TEST_CASE_FIXTURE(agent_rig, "an answer may speak of calls, or be JSON") {
    for (const char* answer : {"Write `<tool_call>` first.", "So:\n```\n<tool_call>{}</tool_call>\n```",
                               R"({"name": "tar", "arguments": ["x"]})"}) {
        model->say(answer);
        CHECK(play().text == answer);
    }
}

TEST_CASE_FIXTURE(agent_rig, "text that ends for an unknown reason is no answer") {
    model->then([](const model_request&) -> awaitable<model_reply> {
        model_reply reply{.unknown_ending = "MALFORMED_FUNCTION_CALL"};
        reply.message.text = "Now I will";
        co_return reply;
    });
    CHECK(play().text == "done");
}

TEST_CASE_FIXTURE(agent_rig, "the same failing call is remarked on at the third time, and ends the run at the tenth") {
    const auto fail = [&](int times) {
        for (int i = 0; i < times; ++i) model->call({call("", "read_file", {{"path", "gone"}})});
    };
    fail(2);
    play();
    CHECK(user_texts().size() == 1);
    fail(20);
    CHECK_THROWS_WITH(play(), doctest::Contains("same failing call 10 times"));
    CHECK(model->request_count() == 13);
    CHECK(contains(user_texts().at(2), "3 times in a row"));
}

TEST_CASE_FIXTURE(agent_rig, "text with one clear meaning is taken for the value") {
    workspace.write("f", "1\n2\n");
    model->call({call("number", "read_file", {{"path", "f"}, {"offset", " 2"}}),
                 call("flag", "grep", {{"pattern", "2"}, {"files_only", "True"}}),
                 call("unclear", "grep", {{"pattern", "2"}, {"files_only", "maybe"}})});
    play();
    CHECK(result("number") == "2\n");
    CHECK(result("flag") == "f\n");
    CHECK(failed_with("unclear", "invalid_arguments"));
}

}  // namespace
}  // namespace whilst::test
