#include "test/apps/cli/second_terminal.hpp"

#include <algorithm>
#include <csignal>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(second_terminal, "looking at a workspace with no state needs no model and creates nothing") {
    CHECK(json_of({"jobs", "list"}).as_array().empty());
    CHECK(json_of({"jobs"}).as_array().empty());
    CHECK(json_of({"conversations"}).as_array().empty());
    CHECK(json_of({"jobs", "prune", "--all"}).at("removed_logs") == 0);
    CHECK(command({"jobs", "wait", "bg_0001"}).status() == 2);
    CHECK(command({"jobs", "show", "../x"}).status() == 2);
    CHECK(command({"jobs", "prune", "--older-than", "7"}).status() == 2);
    CHECK(command({"conversations", "show", "abc"}).status() == 2);
    CHECK(command({"run", "--continue"}).status() == 2);
    CHECK(wrote_no_state());
    CHECK(std::filesystem::is_empty(workspace.path()));
}

TEST_CASE_FIXTURE(second_terminal, "in a folder with no state, the folder above that has some is named") {
    will_say("done");
    REQUIRE(run({"run", "task"}) == 0);
    workspace.write("src/deep/file");
    const auto stored = [this] {
        std::map<std::filesystem::path, std::filesystem::file_time_type> all;
        for (const auto& entry : std::filesystem::recursive_directory_iterator(home.path() / ".local"))
            all[entry.path()] = entry.last_write_time();
        return all;
    };
    const auto before = stored();
    const std::string hint = "a folder above it has: -C '" + workspace.path().native() + "'\n";
    for (std::vector<std::string> words :
         {std::vector<std::string>{"jobs"}, {"conversations"}, {"undo"}, {"run", "-c"}}) {
        words.insert(words.end(), {"-C", "src/deep"});
        run(words);
        CHECK_MESSAGE(contains(err(), hint), words.front() << ": " << err());
        CHECK_FALSE(contains(out(), "above"));
    }
    CHECK(stored() == before);
    run({"jobs"});
    CHECK(err().empty());
}

TEST_CASE_FIXTURE(second_terminal, "a typed name means the job with that case, if there is one") {
    REQUIRE(command({"jobs", "run", "--name", "Build", "--", "exit 3"}).status() == 0);
    REQUIRE(command({"jobs", "run", "--name", "build", "--", "true"}).status() == 0);
    CHECK(command({"jobs", "wait", "Build"}).status() == 3);
    CHECK(command({"jobs", "wait", "BUILD"}).status() == 0);
    CHECK(command({"jobs", "wait", "BG_0001"}).status() == 3);
}

TEST_CASE_FIXTURE(second_terminal, "a job that is refused for any reason clears its name") {
    REQUIRE(command({"jobs", "run", "--name", "build", "--", "true"}).status() == 0);
    REQUIRE(command({"jobs", "wait", "build"}).status() == 0);
    std::vector<std::string> mistake;
    SUBCASE("an unknown dependency") {
        mistake = {"--after", "typo"};
    }
    SUBCASE("an unknown executor") {
        mistake = {"--on", "typo"};
    }
    SUBCASE("a bad setting") {
        mistake = {"--max-jobs", "many"};
    }
    SUBCASE("a command line that does not parse") {
        mistake = {"--typo"};
    }
    mistake.insert(mistake.begin(), {"jobs", "run", "--name", "build"});
    mistake.insert(mistake.end(), {"--", "true"});
    CHECK(command(mistake).status() == 2);
    CHECK(command({"jobs", "run", "--after", "build", "--", "touch deployed"}).status() == 2);
}

TEST_CASE_FIXTURE(second_terminal, "a subagent that is left behind is said to be paused") {
    server.answer_first = [](const received_request& asked) {
        return contains(asked.body, "THE-PROMPT") ? std::nullopt : std::optional(scripted_response{});
    };
    will_call("task", {{"description", "Help."}, {"run_in_background", true}});
    will_say("started");
    REQUIRE(run({"run", "--yes", "--detach", "THE-PROMPT"}) == 0);
    CHECK(contains(err(), "paused bg_0001"));
    CHECK(contains(command({"jobs"}).out(), "paused until --continue"));
    CHECK(contains(command({"jobs", "show", "bg_0001"}).out(), "paused until --continue"));
}

TEST_CASE_FIXTURE(second_terminal, "a detached job is listed, followed and awaited, and a signal only stops looking") {
    detach("echo first # \x1b[2J\u009b\n" + gate() + "; printf '\\033[31mlast\\377'; exit 7");
    CHECK(contains(err(), "still running bg_0001"));
    CHECK(contains(err(), "--continue"));
    const auto table = command({"jobs", "list"}).out();
    CHECK(std::ranges::count(table, '\n') == 2);
    CHECK(contains(table, "bg_0001  running"));
    CHECK(contains(table, "\\x1b[2J\\x9b\\n"));
    CHECK(contains(json_of({"jobs", "list"}).at(0).at("command").as_string(), "\x1b[2J\u009b\n"));

    program& impatient = open({"jobs", "logs", "-f", "bg_0001"});
    program& follower = open({"jobs", "logs", "-f", job_id()});
    program& waiter = open({"jobs", "wait", "BG_0001"});
    events.until([&] { return impatient.out() == "first\n"; });
    impatient.signal(SIGINT);
    CHECK(ended(impatient).status() == 130);
    CHECK(command({"jobs", "logs", "bg_0001"}).out() == "first\n");

    workspace.write("go");
    CHECK(ended(waiter).status() == 7);
    CHECK(ended(follower).out() == "first\n\x1b[31mlast\xff");
    CHECK(ended(open({"jobs", "logs", "bg_0001"}, wiring::terminal)).screen() == "first\r\nlast\\xff\r\n");
    CHECK(contains(command({"jobs", "show", "bg_0001"}).out(), "failed (exit 7)"));
}

TEST_CASE_FIXTURE(second_terminal, "a cancelled job is gone, and is no success even if its shell exits 0") {
    detach("trap 'exit 0' TERM; sleep 300 & wait");
    events.until([] { return descendants_running("sleep 300").size() == 1; });
    CHECK(json_of({"jobs", "cancel", "bg_0001"}).at("status") == "cancelled");
    CHECK(json_of({"jobs", "show", "bg_0001"}).at("cancelled_by") == "user");
    CHECK(descendants_running("sleep 300").empty());
    CHECK(command({"jobs", "wait", "bg_0001"}).status() != 0);
    CHECK(contains(command({"jobs", "cancel", "bg_0001"}).err(), "already ended"));
}

TEST_CASE_FIXTURE(second_terminal, "a job is interrupted when its keeper has gone, not when its log has") {
    detach("sleep 300");
    std::filesystem::remove_all(records().logs_folder());
    CHECK(json_of({"jobs", "list"}).at(0).at("status") == "running");
    kill_all_descendants();
    events.until([] { return descendants().empty(); });
    CHECK(json_of({"jobs", "list"}).at(0).at("status") == "interrupted");
    CHECK(contains(home.read(records().record_path(job_id())), "background_interrupted"));
    CHECK(command({"jobs", "wait", "bg_0001"}).status() == 1);
}

TEST_CASE_FIXTURE(second_terminal, "logs are whole, or say what is missing") {
    SUBCASE("a long log") {
        detach("seq 500000");
        const program& follower = command({"jobs", "logs", "-f", "bg_0001"});
        CHECK(std::ranges::count(follower.out(), '\n') == 500'000);
        CHECK(follower.err().empty());
        CHECK(ended(open({"jobs", "logs", "bg_0001"}, wiring::broken_pipe)).status() == 0);
        CHECK(ended(open({"jobs", "logs", "bg_0001"}, wiring::full_disk)).status() == 1);
    }
    SUBCASE("a capped log") {
        detach("seq 100000", {"--max-log-bytes", "4096"});
        CHECK(command({"jobs", "wait", "bg_0001"}).status() == 0);
        const program& reader = command({"jobs", "logs", "bg_0001"});
        CHECK(reader.out().starts_with("1\n2\n"));
        CHECK(reader.out().ends_with("\n100000\n"));
        CHECK(contains(reader.err(), "bytes were dropped"));
    }
}

TEST_CASE_FIXTURE(second_terminal, "prune waits for delivery, and an expired log is named as such") {
    detach(gate() + "; echo out");
    workspace.write("go");
    CHECK(command({"jobs", "wait", "bg_0001"}).status() == 0);
    CHECK(json_of({"jobs", "prune", "--all"}).at("kept_undelivered") == 1);
    will_say("heard");
    CHECK(command({"run", "--continue"}).out() == "heard\n");

    CHECK(json_of({"jobs", "prune", "--older-than", "1h"}).at("removed_logs") == 0);
    CHECK(contains(command({"jobs", "prune", "--older-than", "0"}).out(), "Removed 1 log (4 bytes), 0 records"));
    CHECK(contains(command({"jobs", "logs", "bg_0001"}).err(), "expired"));
    CHECK(json_of({"jobs", "prune", "--all"}).at("removed_records") == 1);
    CHECK(json_of({"jobs", "list"}).as_array().empty());
}

TEST_CASE_FIXTURE(second_terminal, "prune leaves the output of a foreground command that is still writing") {
    will_run("seq 100000; touch printed; " + gate());
    will_say("done");
    start({"run", "--yes", "task"});
    events.until([&] { return workspace.has("printed"); });
    CHECK(json_of({"jobs", "prune", "--all"}).at("kept_running") == 1);
    workspace.write("go");
    CHECK(finish() == 0);
    CHECK(json_of({"jobs", "prune", "--all"}).at("removed_logs") == 1);
}

TEST_CASE_FIXTURE(second_terminal, "a bad file among the records is named, left intact and spoils nothing") {
    detach("true");
    std::string name = "00000000-0000-4000-8000-000000000000.json";
    std::string content = R"({"format":1,"handle":"bg_0001","sta)";
    SUBCASE("damaged") {}
    SUBCASE("newer") {
        content = R"({"format":99})";
    }
    SUBCASE("foreign") {
        name = "notes.txt";
    }
    home.write(records().records_folder() / name, content);
    CHECK(command({"jobs", "wait", "bg_0001"}).status() == 0);
    CHECK(json_of({"jobs", "list"}).as_array().size() == 1);
    CHECK(contains(others.back().err(), name));
    CHECK(command({"jobs", "prune", "--all"}).status() == 0);
    CHECK(home.read(records().records_folder() / name) == content);
}

TEST_CASE_FIXTURE(second_terminal, "jobs run queues commands with no model") {
    CHECK(command({"jobs", "run", "--name", "Build", "--", gate()}).out() == "bg_0001\n");
    CHECK(command({"jobs", "run", "--after", "Build", "--", "echo", "a  b", "$HOME"}).out() == "bg_0002\n");
    CHECK(command({"jobs", "run", "--after", "nothing", "--", "true"}).status() == 2);
    CHECK(contains(command({"jobs"}).out(), "[after Build] echo"));
    workspace.write("go");
    CHECK(command({"jobs", "wait", "bg_0002"}).status() == 0);
    CHECK(command({"jobs", "logs", "bg_0002"}).out() == "a  b $HOME\n");
}

}  // namespace
}  // namespace whilst::test
