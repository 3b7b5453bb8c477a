#include "runtime/linux/system.hpp"
#include "test/apps/cli/emulator.hpp"
#include "test/apps/cli/served_program.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// The program on a terminal of 40 columns.
struct watched_program : served_program {
    watched_program() {
        stdin_from = stdout_to = stderr_to = wiring::terminal;
        resize(24, 40);
    }

    std::string seen() { return terminal.text_after(screen()); }
    void until_seen(std::string_view text) {
        INFO("waiting for " << text << " in " << seen());
        events.until([&] { return contains(seen(), text); });
    }
    void open(std::vector<std::string> arguments) {
        start(std::move(arguments));
        until_seen("or /help");
    }
    std::size_t times_seen(std::string_view text) {
        const std::string all = seen();
        std::size_t times = 0;
        for (auto at = all.find(text); at != std::string::npos; at = all.find(text, at + 1)) ++times;
        return times;
    }
    const std::string& request(std::size_t number) {
        events.until([&] { return server.requests.size() > number; });
        return server.requests.at(number).body;
    }

    emulator terminal{24, 40};
};

TEST_CASE_FIXTURE(watched_program, "an edit shows its diff, a failure its last lines, and todos their boxes") {
    workspace.write("a.py", "total = OLD\n");
    environment["NO_COLOR"] = "1";
    will_call("edit_file", {{"path", "a.py"}, {"old_text", "OLD"}, {"new_text", "NEW"}});
    will_call("todo_write", {{"todos", json::array(1, json::object{{"content", "Find it"}, {"status", "pending"}})}});
    will_run("echo live$((1+1)); until [ -e go ]; do sleep 0.02; done; seq 100 130; exit 1");
    will_say("It is **fixed**.");
    open({"--yes", "Do it"});
    until_seen("  | live2");
    workspace.write("go");
    until_seen("It is fixed.\n>\nask --yes · scripted");
    CHECK(contains(seen(), "  | -total = OLD\n  | +total = NEW\n"));
    CHECK(contains(seen(), "[ ] Find it\n"));
    CHECK(contains(seen(), "  | 130\n"));
    CHECK(times_seen("| live2") == 0);
    type("\x0f");
    until_seen("  | live2\n  | 100\n");
    CHECK_FALSE(contains(screen(), "\x1b[0m"));
}

TEST_CASE_FIXTURE(watched_program, "a background subagent's output is not drawn under its parent's command") {
    const auto after = [](const std::string& name) { return "until [ -e " + name + " ]; do sleep 0.02; done; "; };
    // The subagent's command starts last, and the parent's prints only once the subagent's has.
    const std::string ours = "touch began; " + after("printed") + "echo ours$((1+1)); " + after("go");
    const std::string theirs = "echo theirs$((1+1)); touch printed; " + after("go");
    std::optional<std::size_t> subagents_connection;
    server.answer_first = [&](const received_request& asked) -> std::optional<scripted_response> {
        if (contains(asked.body, "THE-PROMPT")) return std::nullopt;
        subagents_connection = asked.connection;
        return scripted_response{};
    };
    will_call("task", {{"description", "Help."}, {"run_in_background", true}});
    will_run(ours);
    open({"--yes", "THE-PROMPT"});
    events.until([&] { return subagents_connection && workspace.has("began"); });
    server.send(*subagents_connection, reply_calling("shell", {{"command", theirs}}));
    until_seen("  | ours2");
    CHECK(times_seen("| theirs2") == 0);
}

TEST_CASE_FIXTURE(watched_program, "a long question keeps its answers whole, and a second y goes nowhere") {
    will_run("touch ran # " + std::string(100, 'x'));
    open({"work"});
    until_seen("\n[y/n/a]\n");
    CHECK(contains(screen(), "\x1b]9;whilst needs an answer\a"));
    type("y\ry\r");
    until_seen("no question was open");
    CHECK_FALSE(contains(request(1), R"("y")"));
    CHECK(workspace.has("ran"));
}

TEST_CASE_FIXTURE(watched_program, "editing goes by whole characters, and outlives a resize") {
    open({});
    type("a👩‍👩‍👧e\u0301世\x1b[D\x7f\x7f");
    until_seen("> a世\n");
    CHECK(terminal.cursor_column() == 3);
    type(std::string(50, 'b'));
    until_seen("bbbb世");
    terminal.resize(24, 100);
    resize(24, 100);
    until_seen("> a" + std::string(50, 'b') + "世\n");
    CHECK(times_seen("> a") == 1);
}

TEST_CASE_FIXTURE(watched_program, "many jobs fit, and one key leads to cancelling one") {
    for (int i = 0; i < 12; ++i) will_run("sleep 300", true);
    will_say("begun");
    open({"--yes", "--max-jobs", "2", "work"});
    until_seen("2 running, 10 queued");
    until_seen("bg_0003 queued for a slot");
    until_seen("begun");
    type("\x14");
    until_seen("Which job?");
    type("0012\r");
    until_seen("cancel it");
    will_say("noted");
    type("can\r");
    until_seen("2 running, 9 queued");
    CHECK(times_seen("queued: Ctrl-T") == 1);
}

TEST_CASE_FIXTURE(watched_program,
                  "a mention and the user's own command go with the message, unless a rule denies it") {
    workspace.write("my notes.txt", "\xEF\xBB\xBFTHE-CONTENT");
    workspace.write("key.pem", "THE-KEY");
    open({"--deny", "read_file(*.pem)"});
    type("!echo mine$((1+1))\rSee @key.pem:12, a@b and @my\t\r");
    CHECK(contains(request(0), "THE-CONTENT"));
    CHECK(contains(request(0), "mine2"));
    CHECK_FALSE(contains(request(0), "THE-KEY"));
    until_seen("did not bring key.pem");
}

TEST_CASE_FIXTURE(watched_program,
                  "the model, the mode and the conversation can be changed, and an old one shows again") {
    will_say("first answer");
    open({"first question"});
    until_seen("first answer");
    type("/model other\r\x1b[Z");
    until_seen("auto · other");
    type("/clear\r");
    events.until([this] { return times_seen("or /help") == 2; });
    will_say("second answer");
    type("second question\r");
    until_seen("second answer");
    CHECK(contains(request(1), R"("model":"other")"));
    CHECK_FALSE(contains(request(1), "first question"));
    type("/resume\r");
    until_seen("ago  first question");
    type("\r");
    events.until([this] { return times_seen("first answer") == 2; });
}

TEST_CASE_FIXTURE(watched_program, "the first start in a repository asks for the mode, which is remembered" *
                                       doctest::skip(os::landlock_level() < 2)) {
    workspace.write(".git/HEAD", "ref: refs/heads/main\n");
    start({});
    until_seen("Which mode");
    type("plan\r");
    until_seen("plan · scripted");
    type("/exit\r");
    CHECK(finish() == 0);
    watched_program again;
    again.environment["XDG_STATE_HOME"] = home.path() / ".local/state";
    again.open({"-C", workspace.path()});
    again.until_seen("plan · scripted");
}

TEST_CASE_FIXTURE(watched_program, "each call that is running has a row, and each subagent's work bears its task") {
    will_delegate_twice();
    will_say("ALL-DONE");
    open({"--yes", "Do it"});
    until_seen("running: task north\nrunning: task south\n");
    until_seen("[north] shell");
    until_seen("[south] shell");
    workspace.write("south");
    until_seen("running: task north\n>");
    workspace.write("north");
    until_seen("ALL-DONE");
    CHECK(seen().find("found north") < seen().find("found south"));
}

TEST_CASE_FIXTURE(watched_program, "another subagent's work is not shown between a question and its command") {
    will_delegate_twice();
    will_say("ALL-DONE");
    open({"Do it"});
    until_seen("[y/n/a]");
    const bool is_north_first = seen().find("| until [ -e north") != std::string::npos;
    const std::string first = is_north_first ? "north" : "south";
    const std::string second = is_north_first ? "south" : "north";
    type("y\r");
    until_seen("| until [ -e " + second);
    until_seen("[y/n/a]");
    workspace.write(first);
    // Its request shows that the first subagent's result has reached the view.
    request(3);
    type("x");
    until_seen("[y/n/a] x");
    CHECK(times_seen("| " + first + "2") == 0);
    workspace.write(second);
    type("\x7fy\r");
    until_seen("ALL-DONE");
    CHECK(times_seen("| " + first + "2") == 1);
}

}  // namespace
}  // namespace whilst::test
