#include "test/apps/cli/second_terminal.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <doctest/doctest.h>

#include <csignal>

namespace whilst::test {
namespace {

struct conversing_program : second_terminal {
    static constexpr const char* gated_job = "echo ready-$((1+1)); until [ -e go ]; do sleep 0.02; done; touch ended";

    conversing_program() { stdin_from = stdout_to = stderr_to = wiring::terminal; }

    void open(std::vector<std::string> arguments = {}) {
        start(std::move(arguments));
        until_shown("or /help");
    }

    void open_with_job() {
        will_run(gated_job, true);
        will_say("it has begun");
        open({"--yes"});
        type_until("work\r", "it has begun");
        until_shown("s  ready-2");
    }

    /// Answers the request that is waiting.
    void say_now(std::string_view text) { server.send(server.requests.back().connection, chat_reply(text)); }

    /// User messages in a row travel as one, with a blank line between them.
    bool was_sent(std::string_view message) const {
        auto body = server.requests.back().body;
        boost::algorithm::replace_all(body, R"(\n\n)", R"("")");
        return contains(body, boost::json::serialize(boost::json::string(message)));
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
    type_until("\r\x1b[200~y\r\x1b[201~alw", "[y/n/a] alw");
    CHECK_FALSE(workspace.has("ran"));
    type_until("ays\r", "finished");
    CHECK(workspace.read("ran") == "x\nx\n");
    type_until("z\r", "heard");
    CHECK(was_sent("y\nz"));
}

TEST_CASE_FIXTURE(conversing_program, "Ctrl-C takes back what is queued, and a job's end comes with word of the stop") {
    will_run(gated_job, true);
    open({"--yes"});
    type("work\r");
    until_requests(2);
    type_until("also this\r\x03", "not sent: also this");
    will_say("reported");
    workspace.write("go");
    until_shown("reported");
    REQUIRE(server.requests.size() == 3);
    CHECK(contains(server.requests.back().body, "The user stopped your turn"));
    CHECK(contains(server.requests.back().body, R"(\"completed\")"));
    CHECK_FALSE(was_sent("also this"));
}

TEST_CASE_FIXTURE(conversing_program, "a message that follows Ctrl-C at once is sent") {
    open();
    type_until("work\r", "thinking");
    until_requests(1);
    will_say("changed");
    type_until("old\r\x03instead\r", "changed");
    CHECK(was_sent("instead"));
    CHECK_FALSE(was_sent("old"));
}

TEST_CASE_FIXTURE(conversing_program, "a deferred message is listed when it is dropped") {
    open_with_job();
    type_until("/later deploy it\r", "queued until");
    SUBCASE("by /stop") {
        type("/stop\r");
        until_shown("cancelled bg_0001");
        will_say("four");
        type_until("add up\r", "four");
    }
    SUBCASE("by /quit") {
        type_until("/quit\r", "[y/n]");
        type("n\r");
        CHECK(finish() == 0);
    }
    until_shown("not sent: deploy it");
    CHECK_FALSE(was_sent("deploy it"));
}

TEST_CASE_FIXTURE(conversing_program, "a question obeys commands, and keeps other lines for the message") {
    will_run("touch ran");
    will_say("heard");
    open();
    type_until("work\rplease", "[y/n/a]");
    type_until("use make\r", "answer [y/n/a]");
    type_until("/jobs\r", "no job is running");
    type_until("/stop\r", "> please use make");
    type_until("\r", "heard");
    CHECK(was_sent("please use make"));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(conversing_program, "a row says what the agent is doing, and goes when it is idle") {
    will_run("until [ -e go ]; do sleep 0.02; done");
    open({"--yes"});
    type_until("work\r", "running: until [ -e go ]; do sleep 0.02; done (Ctrl-B to background)");
    workspace.write("go");
    until_requests(2);
    const auto last_frame = [this] { return screen().substr(screen().rfind("\x1b[J")); };
    events.until([&] { return contains(last_frame(), "thinking"); });
    say_now("finished");
    until_shown("finished");
    events.until([&] { return contains(last_frame(), "> ") && !contains(last_frame(), "thinking"); });
    CHECK_FALSE(contains(last_frame(), "running"));
}

TEST_CASE_FIXTURE(conversing_program, "Ctrl-U erases up to the cursor, and Up and Down move within a message") {
    will_say("first");
    will_say("second");
    will_say("third");
    open();
    type_until("drop keep\033b\x15\r", "first");
    CHECK(was_sent("keep"));
    type_until("ab\x1b\rcdef\x1b[A1\x1b[B2\r", "second");
    CHECK(was_sent("ab1\ncde2f"));
    type_until("\x1b[A\x1b[A\x1b[A\x05!\r", "third");
    CHECK(was_sent("keep!"));
}

TEST_CASE_FIXTURE(conversing_program, "/compact pauses a turn that waits, which then hears of its job") {
    open_with_job();
    type_until("/compact the ports\r", "compacting (Ctrl-C");
    until_requests(3);
    CHECK(contains(server.requests.back().body, "the ports"));
    bool summarised = false;
    SUBCASE("finished") {
        say_now("a digest");
        until_shown("compacted the conversation");
        summarised = true;
    }
    SUBCASE("cancelled") {
        type_until("\x03", "cancelled the compaction");
    }
    will_say("noted");
    workspace.write("go");
    until_shown("noted");
    CHECK(workspace.has("ended"));
    CHECK(contains(server.requests.back().body, "a digest") == summarised);
    CHECK_FALSE(contains(server.requests.back().body, "user_stopped"));
}

TEST_CASE_FIXTURE(conversing_program, "/compact waits for a model that is at work") {
    will_run("true");
    open({"--yes"});
    type_until("/compact\r", "nothing to compact");
    type("work\r");
    until_requests(2);
    type_until("/compact\r", "will compact when");
    will_say("a digest");
    say_now("finished");
    until_shown("compacted the conversation");
    CHECK(contains(screen(), "finished"));
    CHECK(server.requests.size() == 3);
}

TEST_CASE_FIXTURE(conversing_program, "a job's name in a command means this conversation's job") {
    will_call_shell({{"command", "echo ours-$((1+1)); exec sleep 301"}, {"name", "build"}});
    will_say("it has begun");
    open({"--yes"});
    type_until("work\r", "it has begun");
    REQUIRE(command({"jobs", "run", "--name", "build", "--", "exec sleep 302"}).status() == 0);
    events.until([] { return descendants_running("sleep 301").size() + descendants_running("sleep 302").size() == 2; });

    type_until("/logs build\r", "running, log in");
    until_shown("ours-2\r\n");
    type_until("/follow build\r", "following bg_0001");
    will_say("noted");
    type_until("/cancel build\r", "cancelled bg_0001");
    CHECK(descendants_running("sleep 302").size() == 1);
    type_until("/cancel bg_0002\r", "cancelled bg_0002 build");
}

TEST_CASE_FIXTURE(conversing_program, "a signal leaves an unread message for --continue, and says so") {
    open();
    type("work\r");
    until_requests(1);
    type_until("also this\r/jobs\r", "no job is running");
    SUBCASE("SIGTERM") {
        signal(SIGTERM);
    }
    SUBCASE("a hang-up") {
        signal(SIGHUP);
    }
    finish();
    CHECK(contains(screen(), "1 unread message will reach the model"));
    CHECK_FALSE(contains(screen(), "not sent"));
    will_say("done");
    REQUIRE(command({"run", "--continue"}).status() == 0);
    CHECK(was_sent("also this"));
}

TEST_CASE_FIXTURE(conversing_program, "leaving takes an unread message back for good") {
    open_with_job();
    type_until("/later deploy it\r/quit\r", "[y/n]");
    type("y\r");
    CHECK(finish() == 0);
    CHECK(contains(screen(), "not sent: deploy it"));
    workspace.write("go");
    will_say("done");
    REQUIRE(command({"run", "--continue"}).status() == 0);
    CHECK_FALSE(was_sent("deploy it"));
    CHECK_FALSE(contains(server.requests.back().body, "user_stopped"));
}

TEST_CASE_FIXTURE(conversing_program, "a message that cannot be stored is named, and Up recalls it") {
    will_say("first");
    open();
    type_until("work\r", "first");
    break_inbox();
    type_until("keep me\r", "not sent: keep me");
    std::filesystem::remove(records().records_folder().parent_path() / "inbox");
    will_say("second");
    type_until("\x1b[A\r", "second");
    CHECK(was_sent("keep me"));
}

TEST_CASE_FIXTURE(conversing_program, "conversations share the workspace, and a kept job is there on /resume") {
    open_with_job();
    type_until("/clear\r", "[y/n]");
    type_until("y\r", "or /help");
    type_until("/jobs\r", "no job is running");
    const std::string id = json_of({"conversations"}).at(0).at("id").as_string().c_str();
    type_until("/resume " + id + "\r", "it has begun");
    will_say("noted");
    workspace.write("go");
    until_shown("noted");
    CHECK(contains(server.requests.back().body, R"(\"completed\")"));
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

TEST_CASE_FIXTURE(conversing_program, "a mention is of the workspace's file, wherever a rename has put that") {
    const auto project = workspace.write("before/a.txt", "OURS").parent_path();
    will_say("seen");
    open({"-C", project});
    std::filesystem::rename(project, workspace.path() / "after");
    workspace.write("before/a.txt", "A-STRANGERS");
    type_until("See @a.txt\r", "seen");
    CHECK(contains(server.requests.back().body, "OURS"));
}

TEST_CASE_FIXTURE(conversing_program, "a mentioned folder does not name the files that the rules hide") {
    workspace.write("notes/open.txt");
    workspace.write("notes/merger.txt");
    will_say("seen");
    open({"--deny", "read_file(notes/m*)"});
    type_until("See @notes\r", "seen");
    CHECK(contains(server.requests.back().body, "open.txt"));
    CHECK_FALSE(contains(server.requests.back().body, "merger.txt"));
}

TEST_CASE_FIXTURE(conversing_program, "a message that waits for the user's own command outlasts a kill, but not Esc") {
    open();
    type_until("!sleep 300\rFIX IT\r/help\r", "/compact");
    bool is_kept = true;
    SUBCASE("a kill") {}
    SUBCASE("Esc") {
        type_until("\x1b", "not sent: FIX IT");
        is_kept = false;
    }
    signal(SIGKILL);
    finish();

    served_program next;
    next.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    next.will_say("fixed");
    const int status = next.run({"run", "-C", workspace.path(), "--continue", "go on"});
    CHECK(contains(next.err(),
                   is_kept ? "an unread message goes to the model: FIX IT" : "no conversation to go on with"));
    CHECK((status == 0 && contains(next.server.requests.at(0).body, "FIX IT")) == is_kept);
}

}  // namespace
}  // namespace whilst::test
