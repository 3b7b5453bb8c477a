#include "served_program.hpp"

#include <doctest/doctest.h>

#include <csignal>

namespace whilst::test {
namespace {

struct conversing_program : served_program {
    static constexpr const char* gated_job = "echo ready-$((1+1)); until [ -e go ]; do sleep 0.02; done; touch ended";

    conversing_program() { stdin_from = stdout_to = stderr_to = wiring::terminal; }

    void open(std::vector<std::string> arguments = {}) {
        start(std::move(arguments));
        until_shown("or /help");
    }

    /// Types, and waits for `text` to be drawn after that.
    void type_until(std::string_view keys, std::string_view text) {
        const auto from = screen().size();
        type(keys);
        events.until([&] { return screen().find(text, from) != std::string::npos; });
    }

    void open_with_job() {
        will_run(gated_job, true);
        will_say("it has begun");
        open({"--yes"});
        type_until("work\r", "it has begun");
        until_shown("s  ready-2");
    }

    bool was_sent(std::string_view message) const {
        return contains(server.requests.back().body, boost::json::serialize(boost::json::string(message)));
    }
};

TEST_CASE_FIXTURE(served_program, "a conversation needs a terminal") {
    CHECK(run({}) == 2);
    CHECK(contains(err(), "needs a terminal"));
    CHECK(wrote_no_state());
}

TEST_CASE_FIXTURE(conversing_program, "keys that arrive in pieces edit Chinese text, and a paste is one message") {
    will_say("first\x1b]0;title\a");
    will_say("second");
    open();
    type_until("你好x\x7f\xe4\xb8", "你好");
    type_until("\x96\x1b[", "你好世");
    type_until("D界\r", "first\\x1b]0;");
    CHECK(was_sent("你好界世"));
    type_until("\x1b[200~one\r/quit\r\ntwo\x1b[201~\r", "second");
    CHECK(was_sent("one\n/quit\ntwo"));
    type("\x04");
    CHECK(finish() == 0);
    CHECK_FALSE(contains(screen(), "\x1b]"));
}

TEST_CASE_FIXTURE(conversing_program, "the history recalls a line with its key masked, after a failed turn") {
    server.responses.push_back({http_reply(400, R"({"error":{"message":"no good"}})")});
    open();
    type_until(std::string("use ") + key + "\r", "no good");
    type_until("\x1b[A", "> use ");
    CHECK_FALSE(contains(screen(), key));
    type("\x15/quit\r");
    CHECK(finish() == 0);
}

TEST_CASE_FIXTURE(conversing_program, "the typed line outlives a job's end, and a deferred message follows it") {
    open_with_job();
    type_until("/logs bg_0001\r", "running, log in");
    type_until("/later afterwards\rhalf a", "> half a");
    CHECK(server.requests.size() == 2);
    will_say("noted");
    will_say("whole");
    workspace.write("go");
    until_shown("noted");
    CHECK(was_sent("afterwards"));
    type_until(" line\r", "whole");
    CHECK(was_sent("half a line"));
}

TEST_CASE_FIXTURE(conversing_program, "Ctrl-C keeps the jobs, and /stop ends them without waking the model") {
    open_with_job();
    type_until("\x03", "the jobs run on");
    type_until("/jobs\r", "running");
    type_until("/stop\r", "cancelled bg_0001");
    type("/quit\r");
    CHECK(finish() == 0);
    CHECK(server.requests.size() == 2);
    CHECK_FALSE(contains(screen(), "asio"));
}

TEST_CASE_FIXTURE(conversing_program, "Ctrl-B makes a job of the foreground command") {
    will_run("touch began; sleep 60");
    will_say("promoted");
    open({"--yes"});
    type("work\r");
    events.until([this] { return workspace.has("began"); });
    type_until("\x02", "started bg_0001");
    type_until("/cancel\r", "cancelled bg_0001");
}

TEST_CASE_FIXTURE(conversing_program, "jobs run on if they are kept, or the terminal goes") {
    open_with_job();
    SUBCASE("kept") {
        type_until("\x04", "[y/n]");
        type("y\r");
        CHECK(finish() == 0);
    }
    SUBCASE("hung up") {
        signal(SIGHUP);
        CHECK(finish() == 129);
    }
    workspace.write("go");
    events.until([this] { return workspace.has("ended"); });
}

TEST_CASE_FIXTURE(conversing_program, "neither earlier typing nor a paste answers a question, and always holds") {
    will_run("echo x >> ran");
    will_run("echo x >> ran");
    will_say("finished");
    will_say("heard");
    open();
    type_until("work\ry", "[y/n/a]");
    type_until("\r\x1b[200~y\r\x1b[201~alw", "command) alw");
    CHECK_FALSE(workspace.has("ran"));
    type_until("ays\r", "finished");
    CHECK(workspace.read("ran") == "x\nx\n");
    type_until("z\r", "heard");
    CHECK(was_sent("yy\nz"));
}

TEST_CASE_FIXTURE(conversing_program, "the terminal is restored however the program ends") {
    const auto flags = terminal_flags();
    open();
    CHECK(terminal_flags() != flags);
    SUBCASE("Ctrl-D") {
        type("\x04");
    }
    SUBCASE("SIGTERM") {
        signal(SIGTERM);
    }
    SUBCASE("a fatal signal") {
        signal(SIGUSR1);
    }
    finish();
    CHECK(terminal_flags() == flags);
    CHECK(contains(screen(), "\x1b[?2004l"));
}

}  // namespace
}  // namespace whilst::test
