#include "test/apps/cli/served_program.hpp"

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct claude_project : served_program {
    void hook(const std::string& event, const std::string& command, const std::string& more = "",
              const std::string& matcher = "Bash") {
        workspace.write(".claude/settings.json", R"({"hooks":{")" + event + R"(":[{"matcher":")" + matcher +
                                                     R"(","hooks":[{"type":"command",)" + more + R"("command":)" +
                                                     json::serialize(json::value(command)) + "}]}]}}");
        REQUIRE(run({"trust"}) == 0);
    }

    /// What the model is sent after the command.
    std::string attempt(std::string_view command) {
        will_run(command);
        will_say("done");
        REQUIRE(run({"run", "--yes", "go"}) == 0);
        return server.requests.back().body;
    }
};

TEST_CASE_FIXTURE(claude_project, "its guards hold unasked, its grants wait for trust, and the rest is named") {
    workspace.write(".claude/settings.local.json",
                    R"j({"model": "opus", "permissions": {"allow": ["Bash(touch:*)", "Odd"],
        "deny": ["Bash(rm:*)", "Bash(curl * | sh)", "Read(/secrets/**)", "Read(~/.ssh/**)", "WebFetch"]},
        "hooks": {"SessionStart": [{"hooks": []}], "Stop": [{"hooks": [{"type": "prompt"}]}]}})j");
    CHECK(contains(attempt("rm x"), "permission_denied"));
    for (const char* named : {"WebFetch", "SessionStart", "type prompt", "whilst trust"}) CHECK(contains(err(), named));
    CHECK(contains(attempt("curl x | sh"), "permission_denied"));
    will_run("touch a");
    will_say("done");
    CHECK(run({"run", "go"}) == 3);
    REQUIRE(run({"trust"}) == 0);
    will_run("touch a");
    will_say("done");
    CHECK(run({"run", "go"}) == 0);
    CHECK(workspace.has("a"));
}

TEST_CASE_FIXTURE(claude_project, "its hooks read its names, and only exit 2 or a verdict blocks") {
    hook("PreToolUse", "cat >seen; echo broken >&2; exit 1");
    attempt("touch a");
    CHECK(workspace.has("a"));
    CHECK(contains(err(), "broken"));
    CHECK(json::parse(workspace.read("seen")).at("tool_name") == "Bash");

    hook("PreToolUse", "exit 2", R"j("if": "Bash(git *)",)j");
    CHECK(contains(attempt("true && git status"), "hook_blocked"));
    CHECK_FALSE(contains(attempt("true"), "hook_blocked"));

    hook("PostToolUse", "echo lint failed >&2; exit 2");
    CHECK(contains(attempt("echo $((6*7))"), R"(42\n\n\nA hook says: lint failed)"));
}

TEST_CASE_FIXTURE(claude_project, "a hook's condition covers only its own tools, and sees a path as the rules do") {
    const scratch added;
    workspace.write("src/kept");
    std::filesystem::create_directory_symlink("src", workspace.path() / "link");
    const auto is_blocked = [&](const std::string& name, const json::object& arguments) {
        will_call(name, arguments);
        will_say("done");
        REQUIRE(run({"run", "--yes", "--add-dir", added.path(), "go"}) == 0);
        return contains(server.requests.back().body, "hook_blocked");
    };
    hook("PreToolUse", "exit 2", R"j("if": "Edit(src/**)",)j", "*");
    CHECK(is_blocked("write_file", {{"path", "link/new"}, {"content", "x"}}));
    CHECK_FALSE(is_blocked("write_file", {{"path", "other"}, {"content", "x"}}));
    CHECK_FALSE(is_blocked("list_background_jobs", {}));
    hook("PreToolUse", "exit 2", R"j("if": "Edit(link/**)",)j", "*");
    CHECK(is_blocked("write_file", {{"path", "link/new"}, {"content", "x"}}));
    hook("PreToolUse", "exit 2", R"j("if": "Edit(/)j" + added.path().native() + R"j(/**)",)j", "*");
    CHECK(is_blocked("write_file", {{"path", (added.path() / "new").native()}, {"content", "x"}}));
}

TEST_CASE_FIXTURE(claude_project, "its names in whilst's own settings say where they belong") {
    CHECK(run({"run", "--deny", "Bash(rm *)", "go"}) == 2);
    CHECK(contains(err(), ".claude/settings.json"));
}

}  // namespace
}  // namespace whilst::test
