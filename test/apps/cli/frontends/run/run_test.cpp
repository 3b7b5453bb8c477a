#include "test/apps/cli/served_program.hpp"

#include <doctest/doctest.h>

#include <csignal>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(served_program, "a job overlaps other work, and only the answer reaches stdout") {
    will_run("until [ -e go ]; do sleep 0.01; done; echo slow $((6 * 7))", true);
    will_run("echo quick");
    will_say("waiting");
    will_say("all done");
    start({"run", "--yes", "the task"});
    until_shown("[BACKGROUND] waiting for 1 job\n");
    CHECK(contains(err(), "[BACKGROUND] started bg_0001: until"));
    CHECK(contains(err(), "[RESULT] shell: quick\n"));
    workspace.write("go");

    CHECK(finish() == 0);
    CHECK(out() == "all done\n");
    CHECK(contains(err(), "[BACKGROUND] completed bg_0001: until"));
    CHECK(contains(err(), "[BACKGROUND] injected notifications=1\n"));
    REQUIRE(server.requests.size() == 4);
    CHECK(contains(server.requests.back().body, "slow 42"));
}

TEST_CASE_FIXTURE(served_program, "a .env in the workspace is enough, and commands get none of it") {
    std::erase_if(environment, [](const auto& variable) { return variable.first.starts_with("OPENAI_"); });
    workspace.write("project/.env", "\uFEFFexport OPENAI_BASE_URL = \"" + server.url() + "/\"\r\nOPENAI_API_KEY='" +
                                        key + "'\r\nOPENAI_MODEL=saved # ours\r\nOTHER=theirs\r\n");
    input = "from a pipe\n";
    will_run("env >seen");
    will_say("done");

    REQUIRE(run({"run", "-C", "project", "--yes", "-"}) == 0);
    CHECK(server.requests.at(0).headers.at("authorization") == std::string("Bearer ") + key);
    CHECK(contains(server.requests.at(0).body, R"("model":"saved")"));
    CHECK(contains(server.requests.at(0).body, "from a pipe"));
    const auto seen = workspace.read("project/seen");
    CHECK(contains(seen, "PATH="));
    CHECK_FALSE(contains(seen, "OPENAI_"));
    CHECK_FALSE(contains(seen, "OTHER="));
}

TEST_CASE_FIXTURE(served_program, "a continued conversation keeps its mode, until --mode gives another") {
    home.write(".config/whilst/settings.json", R"({"mode": "auto"})");
    will_say("a plan");
    REQUIRE(run({"run", "--mode", "plan", "look"}) == 0);

    program again;
    again.environment = environment;
    std::vector<std::string> arguments{"run", "-C", workspace.path(), "--continue", "go on"};
    bool may_write = false;
    SUBCASE("with no option") {}
    SUBCASE("with --mode") {
        arguments.insert(arguments.end(), {"--mode", "auto"});
        may_write = true;
    }
    will_call("write_file", {{"path", "new"}, {"content", "x"}});
    will_say("done");
    again.start(arguments);
    events.until([&] { return again.has_exited(); });
    CHECK(workspace.has("new") == may_write);
    CHECK(contains(again.err(), "goes on in plan mode") != may_write);
}

TEST_CASE_FIXTURE(served_program, "a mistake exits 2 before anything is sent or stored") {
    std::vector<std::string> arguments{"run", "task"};
    std::string cause;
    SUBCASE("no model") {
        environment["OPENAI_MODEL"] = "";
        cause = "OPENAI_MODEL";
    }
    SUBCASE("the workspace's URL with the user's key") {
        workspace.write(".env", "OPENAI_BASE_URL=" + server.url());
        environment.erase("OPENAI_BASE_URL");
        cause = "comes from the workspace";
    }
    SUBCASE("no workspace") {
        arguments = {"run", "task", "-C", "no\x1bwhere"};
        cause = "no\\x1bwhere";
    }
    SUBCASE("an empty stdin") {
        arguments = {"run", "-"};
        cause = "no prompt";
    }
    CHECK(run(arguments) == 2);
    CHECK(contains(err(), cause));
    CHECK(out().empty());
    CHECK(server.accepted() == 0);
    CHECK(wrote_no_state());
    CHECK_FALSE(workspace.has(".whilst"));
}

TEST_CASE_FIXTURE(served_program, "a refusal by the provider exits 1 with its words, less the key") {
    server.responses.push_back({http_reply(401, std::string(R"({"error":{"message":"wrong key )") + key + "\"}}")});
    CHECK(run({"run", "task"}) == 1);
    CHECK(contains(err(), "wrong key"));
    CHECK_FALSE(contains(err(), key));
    CHECK(out().empty());
}

TEST_CASE_FIXTURE(served_program, "a signal stops the jobs and records them before the exit") {
    int number = SIGTERM;
    SUBCASE("SIGTERM") {}
    SUBCASE("SIGINT") {
        number = SIGINT;
    }
    will_run("echo $$ >pid; exec sleep 300", true);
    start({"run", "--yes", "task"});
    events.until([&] { return server.requests.size() == 2 && workspace.read("pid").ends_with('\n'); });
    const auto process = "/proc/" + std::to_string(std::stoi(workspace.read("pid")));
    REQUIRE(std::filesystem::exists(process));

    signal(number);
    CHECK(finish() == 128 + number);
    CHECK_FALSE(std::filesystem::exists(process));
    std::string stored;
    for (const auto& file : std::filesystem::directory_iterator(records().records_folder())) {
        if (file.path().extension() == ".json") stored += workspace.read(file.path());
    }
    CHECK(contains(stored, "background_cancelled"));
    CHECK(contains(stored, R"("cancelled_by":"shutdown")"));
    CHECK(out().empty());
}

TEST_CASE_FIXTURE(served_program, "a run outlives its readers") {
    SUBCASE("broken pipes") {
        stdout_to = stderr_to = wiring::broken_pipe;
    }
    SUBCASE("closed streams") {
        stdin_from = stdout_to = stderr_to = wiring::closed;
    }
    will_run("touch ran");
    will_say("done");
    CHECK(run({"run", "--yes", "task"}) == 0);
    CHECK(workspace.has("ran"));
}

TEST_CASE_FIXTURE(served_program, "a stalled stderr holds up neither the answer nor a signal") {
    stderr_to = wiring::stalled_pipe;
    const std::string answer(300'000, 'x');
    will_say(answer);
    start({"run", "task"});
    events.until([&] { return out().size() > answer.size(); });
    CHECK_FALSE(has_exited());
    signal(SIGTERM);
    CHECK(finish() == 143);
}

TEST_CASE_FIXTURE(served_program, "an answer that cannot be written is a failure") {
    stdout_to = wiring::full_disk;
    will_say("done");
    CHECK(run({"run", "task"}) == 1);
    CHECK(contains(err(), "cannot write the answer"));
}

TEST_CASE_FIXTURE(served_program, "the demo runs real jobs and leaves nothing behind") {
    start({"demo"});
    SUBCASE("to its end") {
        for (const char* scene : {"2/5", "3/5", "4/5", "5/5"}) until_shown(scene);
        CHECK(finish() == 0);
        for (const char* shown :
             {"scripted", "README.md says", "cancelled bg_0002: bash build.sh arm", "the agent is dead"}) {
            CHECK(contains(err(), shown));
        }
        for (const char* answer : {"4 tests passed", "built x86", "669 primes", "on run 1 of"})
            CHECK(contains(out(), answer));
    }
    SUBCASE("interrupted") {
        until_shown("started bg_0001");
        signal(SIGINT);
        CHECK(finish() == 130);
    }
    SUBCASE("interrupted when a job has outlived its agent") {
        for (const char* shown : {"2/5", "3/5", "4/5", "5/5", "the agent is dead"}) until_shown(shown);
        signal(SIGINT);
        CHECK(finish() == 130);
        CHECK_FALSE(contains(err(), "to go on"));
    }
    CHECK(std::filesystem::is_empty(home.path() / "tmp"));
    CHECK(std::filesystem::is_empty(workspace.path()));
    CHECK(wrote_no_state());
    CHECK(server.accepted() == 0);
}

TEST_CASE_FIXTURE(served_program, "--version goes to stdout") {
    CHECK(run({"--version"}) == 0);
    CHECK(out().starts_with("whilst "));
}

TEST_CASE_FIXTURE(served_program, "piped data follows the prompt, in UTF-16 too") {
    input = std::string("\xFF\xFEo\0k\0", 6);
    will_say("done");
    REQUIRE(run({"run", "review"}) == 0);
    CHECK(contains(err(), "2 bytes from stdin"));
    CHECK(contains(server.requests.back().body, R"(review\n\nok)"));
}

TEST_CASE_FIXTURE(served_program, "the user hears of what a command left running and the exit stopped") {
    will_run("setsid sleep 600 >/dev/null 2>&1 &");
    will_say("done");
    REQUIRE(run({"run", "--yes", "task"}) == 0);
    CHECK(contains(err(), "stopped at exit: "));
    CHECK(contains(err(), "--detach"));
}

TEST_CASE_FIXTURE(served_program, "a run in which no rule allowed any work exits 3") {
    will_run("touch ran");
    will_say("done");
    CHECK(run({"run", "--allow", "shell(pytest *)", "task"}) == 3);
}

TEST_CASE_FIXTURE(served_program, "--yes does not answer for what a denial may cover") {
    will_run("X=ran; touch $X");
    will_say("done");
    REQUIRE(run({"run", "--yes", "--deny", "shell(touch ran)", "task"}) == 0);
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(served_program, "what is piped to --continue with no prompt is the prompt") {
    will_say("done");
    REQUIRE(run({"run", "task"}) == 0);
    served_program next;
    next.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    next.input = "DO NOT DEPLOY";
    next.will_say("I will not");
    REQUIRE(next.run({"run", "-C", workspace.path(), "--continue"}) == 0);
    CHECK(contains(next.server.requests.at(0).body, "DO NOT DEPLOY"));
}

}  // namespace
}  // namespace whilst::test
