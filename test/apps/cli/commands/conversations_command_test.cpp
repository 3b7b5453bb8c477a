#include "test/apps/cli/second_terminal.hpp"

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
    CHECK(contains(shown, "user_stopped"));
    CHECK(json_of({"conversations", "show", id}).at("messages").as_array().size() == 8);
}

TEST_CASE_FIXTURE(second_terminal, "the way to go on is by id alone once another conversation is the newest") {
    detach(gate());
    program& first = open({"run", "--continue"});
    events.until([&] { return contains(first.err(), "waiting for 1 job"); });
    const std::string id = json_of({"conversations"}).at(0).at("id").as_string().c_str();
    will_say("done");
    REQUIRE(command({"run", "another"}).status() == 0);
    // As if the other were still being written to whilst this one closes.
    const std::string other = json_of({"conversations"}).at(0).at("id").as_string().c_str();
    const auto log = records().records_folder().parent_path() / "conversations" / (other + ".jsonl");
    last_write_time(log, last_write_time(log) + std::chrono::hours(1));
    first.signal(SIGINT);
    CHECK(contains(ended(first).err(), "--conversation " + id));
    CHECK_FALSE(contains(first.err(), "--continue"));
    workspace.write("go");
    CHECK(command({"jobs", "wait", "bg_0001"}).status() == 0);
}

TEST_CASE_FIXTURE(second_terminal, "a continued conversation is told that its permission rules have gone") {
    will_say("done");
    REQUIRE(run({"run", "--deny", "shell(rm *)", "task"}) == 0);
    will_say("done");
    REQUIRE(command({"run", "--continue", "more"}).status() == 0);
    CHECK(contains(server.requests.at(1).body, "Forget the earlier permission rules."));
}

TEST_CASE_FIXTURE(second_terminal, "a bad conversation is named, left intact and hides no other") {
    will_say("done");
    REQUIRE(run({"run", "task"}) == 0);
    const auto folder = records().records_folder().parent_path();
    const std::string id = "00000000-0000-4000-8000-000000000000";
    const auto file = home.write(folder / "conversations" / (id + ".jsonl"), "{\"format\":99}\n");
    home.write(folder / "conversations/notes.txt");

    CHECK(json_of({"conversations"}).as_array().size() == 1);
    CHECK(contains(others.back().err(), id));
    CHECK(contains(others.back().err(), "notes.txt"));
    CHECK(command({"conversations", "show", id}).status() == 1);
    CHECK(home.read(file) == "{\"format\":99}\n");
}

TEST_CASE_FIXTURE(second_terminal,
                  "--continue resumes a turn that SIGTERM or a kill broke off, but not one of SIGINT") {
    int number = SIGINT;
    SUBCASE("SIGINT") {}
    SUBCASE("SIGTERM") {
        number = SIGTERM;
    }
    SUBCASE("SIGKILL") {
        number = SIGKILL;
    }
    const bool is_stop = number == SIGINT;
    will_run("touch ran");
    stdin_from = stderr_to = wiring::terminal;
    start({"run", "task"});
    until_shown("Allow shell");
    signal(number);
    CHECK(finish() == (number == SIGKILL ? -number : 128 + number));
    CHECK(json_of({"conversations"}).at(0).at("stopped") == is_stop);

    will_say("resumed");
    const program& resumed = command({"run", "--continue"});
    CHECK(resumed.status() == 0);
    CHECK(resumed.out() == (is_stop ? "" : "resumed\n"));
    if (is_stop) CHECK(command({"run", "--continue", "and now?"}).out() == "resumed\n");
    REQUIRE(server.requests.size() == 2);
    CHECK(contains(server.requests[1].body, is_stop ? "Error [not_started]" : "Error [interrupted]"));
    CHECK(contains(server.requests[1].body, "user_stopped") == is_stop);
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(second_terminal, "a turn that Ctrl-C stopped at the terminal is not resumed") {
    stdin_from = stdout_to = stderr_to = wiring::terminal;
    start({});
    until_shown("or /help");
    type("work\r");
    events.until([&] { return !server.requests.empty(); });
    type("\x03\x04");
    CHECK(finish() == 0);
    CHECK(json_of({"conversations"}).at(0).at("stopped") == true);
    CHECK(command({"run", "--continue"}).status() == 0);
    CHECK(server.requests.size() == 1);
}

TEST_CASE_FIXTURE(second_terminal, "--continue names the other conversations whose ends are undelivered") {
    detach(gate());
    const std::string first = json_of({"conversations"}).at(0).at("id").as_string().c_str();
    for (const char* answer : {"second", "third"}) will_say(answer);
    CHECK_FALSE(contains(command({"run", "another task"}).err(), first));
    const program& continued = command({"run", "--continue", "more"});
    CHECK(continued.out() == "third\n");
    CHECK(contains(continued.err(), "1 undelivered job (the task); to go on with that one: --conversation " + first));
}

TEST_CASE_FIXTURE(second_terminal, "another workspace's conversation is refused, and that workspace named") {
    will_say("done");
    REQUIRE(run({"run", "task"}) == 0);
    const std::string id = json_of({"conversations"}).at(0).at("id").as_string().c_str();
    program elsewhere;
    elsewhere.environment = environment;
    elsewhere.start({"run", "--conversation", id, "more"});
    CHECK(ended(elsewhere).status() == 2);
    CHECK(contains(elsewhere.err(), "belongs to the workspace " + workspace.path().native()));
    CHECK(server.requests.size() == 1);
}

TEST_CASE_FIXTURE(second_terminal, "jobs, long output and the commands about them leave the workspace empty") {
    will_run("seq 100000");
    detach(gate(home.path() / "go") + "; seq 100000");
    home.write("go");
    const std::string log = json_of({"jobs", "wait", "bg_0001"}).at("output_file").as_string().c_str();
    CHECK(log == records().log_path(job_id()));
    CHECK(home.read(log).ends_with("\n100000\n"));
    will_say("heard");
    CHECK(command({"run", "--continue"}).status() == 0);
    CHECK(json_of({"jobs", "prune", "--all"}).at("removed_logs") == 2);
    CHECK(std::filesystem::is_empty(workspace.path()));
}

}  // namespace
}  // namespace whilst::test
