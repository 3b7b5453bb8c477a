#include "test/apps/cli/served_program.hpp"
#include "test/support/tree.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <csignal>
#include <fstream>

namespace whilst::test {
namespace {

struct program_in_repository : served_program {
    program_in_repository() {
        sh("git init -q; echo a >a; echo b >b; echo __pycache__ >.gitignore; git add .; git commit -qm a");
    }

    std::string sh(const std::string& script) const { return run_bash(workspace.path(), script); }

    void turn(const std::string& command, std::vector<std::string> more = {"Do the task."}) {
        will_run(command);
        will_say("done");
        more.insert(more.begin(), {"run", "--yes"});
        REQUIRE_MESSAGE(run(more) == 0, err());
    }
};

/// The large file is told by its size and its start.
file_tree look_at(const program_in_repository& program) {
    const auto large = program.workspace.path() / "large";
    const auto aside = program.workspace.path() / ".git/large";
    if (!exists(large)) return read_tree(program.workspace.path());
    std::filesystem::rename(large, aside);
    file_tree found = read_tree(program.workspace.path());
    std::filesystem::rename(aside, large);
    found["large"] = fmt::format("{} {}", file_size(large), std::ifstream(large).get());
    return found;
}

TEST_CASE_FIXTURE(program_in_repository,
                  "an undo that is killed, fails or runs out of room at any operation is finished by the next") {
    const char* fault = nullptr;
    SUBCASE("a kill") {
        fault = "WHILST_KILL_AT_STEP";
    }
    SUBCASE("a failure") {
        fault = "WHILST_FAIL_AT_STEP";
    }
    SUBCASE("a full disk") {
        fault = "WHILST_FILL_AT_STEP";
    }
    sh("mkdir -m 750 lib; echo f >lib/f; mkdir ro; echo r >ro/r; chmod 555 ro; echo small >large");
    std::array<file_tree, 2> trees{look_at(*this)};
    turn("mv lib src; ln -s src lib; chmod 600 a; rm b; mkdir b; echo c >b/c; echo w >ro/r; truncate -s 17M large");
    trees[1] = look_at(*this);
    const storage place{workspace.path(), home.path() / ".local/state/whilst"};
    supervisor jobs(events.executor(), {.storage = place});
    const tools::checkpoints saved(place, nullptr);
    environment["LD_PRELOAD"] = WHILST_FAULTS;
    environment["ASAN_OPTIONS"] = "verify_asan_link_order=0";

    std::size_t interrupted = 0;
    // Each step is tried in an undo and then in the undo of that. A fault in tidying up may pass unseen.
    for (int round = 0, unharmed = 0; unharmed < 8; ++round) {
        CAPTURE(round);
        const file_tree& target = trees[round % 2];
        environment[fault] = std::to_string(round / 2 + 1);
        unharmed = run({"undo"}) == 0 ? unharmed + 1 : 0;
        INFO(err());
        if (unharmed > 0) REQUIRE(look_at(*this) == target);
        const tools::undo_plan next = events.run(saved.plan_undo(jobs));
        interrupted += next.finishes_undo ? 1 : 0;
        if (next.finishes_undo || look_at(*this) != target) {
            if (!next.finishes_undo) REQUIRE(look_at(*this) == trees[1 - round % 2]);
            CHECK(events.run(saved.undo(jobs, next)).left.empty());
        }
        REQUIRE(look_at(*this) == target);
    }
    CHECK(interrupted > 40);
    events.run(jobs.async_close());
    sh("chmod 755 ro");
}

TEST_CASE_FIXTURE(program_in_repository, "whilst undo lists steps, takes several, and refuses what it cannot do") {
    CHECK((run({"undo"}) == 1 && contains(err(), "nothing to undo")));
    turn("echo 1 >a", {"Write \x1b[31mone."});
    turn("echo 2 >a; mkdir __pycache__; touch __pycache__/{x,y}.pyc", {"-c", "Write two."});
    REQUIRE(run({"undo", "--list"}) == 0);
    CHECK(out().find("\"Write two.\"") < out().find("[31mone."));
    CHECK_FALSE(contains(out(), "\x1b"));
    for (const char* count : {"0", "-1", "two", ""}) CHECK(run({"undo", "--steps", count}) == 2);
    CHECK((run({"undo", "--steps", "3"}) != 0 && contains(err(), "only 2 steps")));
    CHECK(run({"undo", "--conversation", "ffffffff"}) != 0);
    CHECK(workspace.read("a") == "2\n");

    REQUIRE(run({"undo"}) == 0);
    CHECK(contains(err(), "  restore a\n  built   __pycache__/ changed, and undo leaves what builds make\n"));
    CHECK(contains(err(), "`whilst undo --steps 3` goes back one step more"));
    REQUIRE(run({"undo", "--steps", "3"}) == 0);
    CHECK(workspace.read("a") == "a\n");
}

TEST_CASE_FIXTURE(program_in_repository, "--conversation undoes an older conversation's step") {
    turn("echo first >a");
    const std::string first = find_conversation({workspace.path(), home.path() / ".local/state/whilst"}, "newest");
    turn("echo second >b");
    REQUIRE(run({"undo", "--conversation", first.substr(0, 8)}) == 0);
    CHECK(sh("cat a b") == "a\nsecond\n");
}

TEST_CASE_FIXTURE(program_in_repository, "a detached job's changes are undone once it has ended, and only with a yes") {
    will_run("until [ -e .git/go ]; do sleep 0.02; done; rm a", true);
    will_say("begun");
    REQUIRE(run({"run", "--yes", "--detach", "Go."}) == 0);
    SUBCASE("as it was noted") {}
    SUBCASE("if a kill kept it from being noted") {
        sh("sed -i '/\"type\":\"job\"/d' " + records().records_folder().parent_path().native() + "/undo/steps/*");
        will_run("true");
        will_say("again");
        REQUIRE(run({"run", "--yes", "--detach", "-c", "More."}) == 0);
    }
    CHECK((run({"undo", "--yes"}) == 1 && contains(err(), "bg_0001")));
    sh("touch .git/go");
    REQUIRE(run({"jobs", "wait", "bg_0001"}) == 0);
    CHECK((run({"undo"}) == 1 && contains(err(), "restore a (may be anyone's")));
    CHECK_FALSE(workspace.has("a"));
    CHECK(run({"undo", "--yes"}) == 0);
    CHECK(workspace.read("a") == "a\n");
}

TEST_CASE_FIXTURE(program_in_repository,
                  "a turn that a signal ends has its end saved, and one that is killed needs a yes") {
    int number = SIGTERM;
    SUBCASE("SIGTERM") {}
    SUBCASE("SIGKILL") {
        number = SIGKILL;
    }
    will_run("rm a");
    server.responses.push_back({.bytes = stream_head()});
    start({"run", "--yes", "Go."});
    until_requests(2);
    signal(number);
    finish();
    sh("echo mine >b");
    CHECK(run({"undo"}) == (number == SIGTERM ? 0 : 1));
    if (number == SIGKILL) CHECK((contains(err(), "cut short") && run({"undo", "--yes"}) == 0));
    CHECK(sh("cat a b") == (number == SIGTERM ? "a\nmine\n" : "a\nb\n"));
}

TEST_CASE_FIXTURE(program_in_repository,
                  "in the terminal, /diff shows the last step, and /undo can leave what is in doubt") {
    stdin_from = stdout_to = stderr_to = wiring::terminal;
    sh("echo uncommitted >b");
    will_call("write_file", {{"path", "made"}, {"content", "by the model\n"}});
    start({"--yes"});
    until_shown("or /help");
    type("Write.\r");
    until_requests(2);
    sh("echo mine >a");
    server.send(server.requests.back().connection, chat_reply("written"));
    until_shown("written");
    events.until([&] {
        return contains(sh("cat " + records().records_folder().parent_path().native() + "/undo/steps/*"), R"("rest")");
    });
    type_until("/diff last\r", "+mine");
    CHECK_FALSE(contains(screen(), "uncommitted"));
    type_until("/undo x\r", "whole number");
    type_until("/undo\r", "[y/o/n]");
    type_until("o\r", "undid only 1 file");
    CHECK(sh("cat a; ls") == "mine\na\nb\n");
    type_until("/undo list\r", "an undo");
    type("/quit\r");
    CHECK(finish() == 0);
}

TEST_CASE_FIXTURE(served_program, "outside a repository, the choice of auto says that there is no undo") {
    SUBCASE("as an option") {
        will_say("done");
        CHECK(run({"run", "--mode", "auto", "Go."}) == 0);
        CHECK(contains(err(), "no undo"));
    }
    SUBCASE("in the terminal") {
        stdin_from = stdout_to = stderr_to = wiring::terminal;
        start({});
        until_shown("or /help");
        CHECK_FALSE(contains(screen(), "no undo"));
        type("/mode auto\r");
        until_shown("no undo");
        type("/quit\r");
        CHECK(finish() == 0);
    }
}

}  // namespace
}  // namespace whilst::test
