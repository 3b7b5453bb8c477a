#include "test/apps/cli/served_program.hpp"

#include <doctest/doctest.h>

#include <csignal>

namespace whilst::test {
namespace {

struct program_at_terminal : served_program {
    program_at_terminal() { stdin_from = stdout_to = stderr_to = wiring::terminal; }

    std::size_t times_shown(std::string_view text) {
        const auto& shown = screen();
        std::size_t times = 0;
        for (auto at = shown.find(text); at != std::string::npos; at = shown.find(text, at + 1)) ++times;
        return times;
    }

    void until_asked(std::size_t times = 1) {
        events.until([&] { return times_shown("[y/N]") >= times; });
    }
};

TEST_CASE_FIXTURE(served_program, "with no terminal a call is refused, and the run goes on to exit 3") {
    will_run("touch ran");
    will_say("I was refused");
    input = "y\n";
    CHECK(run({"run", "task"}) == 3);
    CHECK_FALSE(workspace.has("ran"));
    CHECK(out() == "I was refused\n");
    CHECK(contains(err(), "--yes"));
    CHECK(contains(server.requests.at(1).body, "permission_denied"));
}

TEST_CASE_FIXTURE(program_at_terminal, "only a yes typed after the question allows a call") {
    const auto flags = terminal_flags();
    std::string keys;
    bool allowed = false;
    SUBCASE("yes") {
        keys = " Yes\n";
        allowed = true;
    }
    SUBCASE("no") {
        keys = "n\n";
    }
    SUBCASE("Enter alone") {
        keys = "\n";
    }
    SUBCASE("end of input") {
        keys = "\x04";
    }
    will_run("touch ran # \x1b[2K");
    will_say("done");
    type("y\ny");
    until_shown("y\r\ny");
    start({"run", "task"});
    until_asked();
    CHECK(contains(screen(), "touch ran # \\x1b[2K"));
    CHECK(terminal_flags() == flags);
    type(keys);

    CHECK(finish() == 0);
    CHECK(workspace.has("ran") == allowed);
    CHECK(terminal_flags() == flags);
}

TEST_CASE_FIXTURE(program_at_terminal, "jobs are served whilst a question is open, even if the prompt was piped") {
    stdin_from = wiring::file;
    input = "the task";
    will_run("until [ -e go ]; do sleep 0.01; done", true);
    will_run("touch ran");
    will_say("done");
    start({"run", "-"});
    until_asked(1);
    type("y\n");
    events.until([&] { return server.requests.size() == 2; });
    until_asked(2);
    workspace.write("go");
    until_shown("completed bg_0001");
    CHECK_FALSE(workspace.has("ran"));
    type("y\n");
    CHECK(finish() == 0);
    CHECK(workspace.has("ran"));
}

TEST_CASE_FIXTURE(program_at_terminal, "a question repeats a long command's start, returns after fg and takes always") {
    const auto command = "touch danger;" + std::string(3000, ' ') + "echo harmless";
    will_run(command);
    will_run(command);
    will_say("done");
    start({"run", "task"});
    until_asked();
    CHECK(contains(screen(), "Allow shell: touch danger; echo harmless (1 line, 3026 bytes above)?"));
    signal(SIGCONT);
    until_asked(2);
    type("a\n");
    CHECK(finish() == 0);
    CHECK(workspace.has("danger"));
    CHECK(times_shown("[y/N]") == 2);
}

TEST_CASE_FIXTURE(program_at_terminal, "Ctrl-C ends an open question") {
    const auto flags = terminal_flags();
    will_run("touch ran");
    start({"run", "task"});
    until_asked();
    type("y\x03");
    CHECK(finish() == 130);
    CHECK_FALSE(workspace.has("ran"));
    CHECK(terminal_flags() == flags);
}

TEST_CASE_FIXTURE(program_at_terminal, "a terminal shows the answer once, and harmless") {
    SUBCASE("shared with stderr") {}
    SUBCASE("stdout alone") {
        stderr_to = wiring::file;
    }
    will_say("the answer\x1b]0;title\a");
    CHECK(run({"run", "task"}) == 0);
    CHECK(times_shown("the answer\\x1b]0;title\\x07") == 1);
    CHECK(times_shown("\x1b]") == 0);
}

TEST_CASE_FIXTURE(program_at_terminal, "colour gives way to NO_COLOR") {
    SUBCASE("unset") {}
    SUBCASE("set") {
        environment["NO_COLOR"] = "1";
    }
    will_run("true");
    will_say("done");
    CHECK(run({"run", "--yes", "task"}) == 0);
    CHECK(contains(screen(), "\x1b[") != environment.contains("NO_COLOR"));
}

}  // namespace
}  // namespace whilst::test
