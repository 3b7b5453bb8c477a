#include "second_terminal.hpp"

#include <csignal>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(second_terminal, "a failed run leaves its job, and says how to go on") {
    will_run(gate() + "; echo slow $((6 * 7))", true);
    server.responses.push_back({http_reply(401, R"({"error":{"message":"no"}})")});
    CHECK(run({"run", "--yes", "the\x1b task"}) == 1);
    const std::string id = json_of({"conversations"}).at(0).at("id").as_string().c_str();
    CHECK(contains(err(), "still running bg_0001"));
    CHECK(contains(err(), "--continue (or --conversation " + id));
    CHECK(contains(command({"conversations", "list"}).out(), "1 undelivered job  the\\x1b task\n"));

    will_say("waiting");
    program& resumed = open({"run", "--conversation", id.substr(0, 8)});
    events.until([&] { return contains(resumed.err(), "waiting for 1 job"); });
    CHECK(json_of({"conversations"}).at(0).at("in_use") == true);
    CHECK(command({"run", "--continue"}).status() == 2);
    resumed.signal(SIGINT);
    CHECK(ended(resumed).status() == 130);
    CHECK(contains(resumed.err(), "still running bg_0001"));

    workspace.write("go");
    will_say("all done");
    CHECK(command({"run", "--continue"}).out() == "all done\n");
    const auto shown = command({"conversations", id}).out();
    CHECK(contains(shown, "[USER]\n  | the\\x1b task\n[TOOL] shell\n"));
    CHECK(contains(shown, "[EVENT]\n"));
    CHECK(shown.ends_with("[MODEL]\n  | all done\n"));
    CHECK(json_of({"conversations", "show", id}).at("messages").as_array().size() == 6);
}

TEST_CASE_FIXTURE(second_terminal, "a bad conversation is named, left intact and hides no other") {
    will_say("done");
    REQUIRE(run({"run", "task"}) == 0);
    const auto folder = std::filesystem::directory_iterator(home.path() / ".local/state/whilst")->path();
    const std::string id = "00000000-0000-4000-8000-000000000000";
    const auto file = home.write(folder / "conversations" / (id + ".jsonl"), "{\"format\":99}\n");
    home.write(folder / "conversations/notes.txt");

    CHECK(json_of({"conversations"}).as_array().size() == 1);
    CHECK(contains(others.back().err(), id));
    CHECK(contains(others.back().err(), "notes.txt"));
    CHECK(command({"conversations", "show", id}).status() == 1);
    CHECK(home.read(file) == "{\"format\":99}\n");
}

}  // namespace
}  // namespace whilst::test
