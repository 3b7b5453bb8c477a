#include "test/apps/cli/second_terminal.hpp"

#include <csignal>

namespace whilst::test {
namespace {

/// A workspace with a conversation, and a log that is due to expire.
struct workspace_due_for_expiry : second_terminal {
    workspace_due_for_expiry() {
        will_say("done");
        REQUIRE(run({"run", "task"}) == 0);
        REQUIRE(command({"jobs", "run", "--", "echo hello"}).status() == 0);
        log = json_of({"jobs", "wait", "bg_0001"}).at("output_file").as_string().c_str();
        std::filesystem::resize_file(log, std::uintmax_t{2} << 30U);
        REQUIRE(std::filesystem::remove(records().records_folder().parent_path() / "expiry.stamp"));
    }

    std::filesystem::path log;
};

TEST_CASE_FIXTURE(workspace_due_for_expiry, "each command lets expiry finish before it exits") {
    SUBCASE("run") {
        start({"run", "--continue"});
    }
    SUBCASE("conversations") {
        start({"conversations"});
    }
    SUBCASE("acp") {
        input =
            R"({"jsonrpc":"2.0","id":1,"method":"session/new","params":{"cwd":")" + workspace.path().native() + "\"}}";
        start({"acp"});
    }
    SUBCASE("the terminal") {
        stdin_from = stdout_to = stderr_to = wiring::terminal;
        start({});
        until_shown("or /help");
        type("\x04");
    }
    CHECK(finish() == 0);
    CHECK_FALSE(exists(log));
}

TEST_CASE_FIXTURE(workspace_due_for_expiry, "after a signal, no command waits for expiry") {
    int number = SIGINT;
    SUBCASE("run") {
        start({"run", "task"});
        until_requests(2);
    }
    SUBCASE("the terminal") {
        number = SIGHUP;
        stdin_from = stdout_to = stderr_to = wiring::terminal;
        start({});
        until_shown("or /help");
    }
    signal(number);
    CHECK(finish() == 128 + number);
    CHECK(exists(log));
}

}  // namespace
}  // namespace whilst::test
