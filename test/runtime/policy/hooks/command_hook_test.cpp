#include "store/base/files.hpp"
#include "test/support/agent_rig.hpp"

#include <whilst/command_hook.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct hooked_rig : agent_rig {
    void play_with(hook_event event, std::string command, duration timeout = std::chrono::seconds(60)) {
        use_processes();
        options.hooks.push_back(make_command_hook(event, std::move(command), timeout));
        model->call({shell_call("c", "touch ran; echo secret$((6 * 7))")});
        play();
    }
};

TEST_CASE("whatever goes wrong with a hook blocks the call, or withholds its output") {
    for (const char* command : {"exit 1", "echo '{broken'", R"(echo note; echo '{"hookSpecificOutput":{}}')",
                                R"(echo '{"hookSpecificOutput":{"permissionDecision":"no"}}')",
                                R"(echo '{"decision":"block"}')", "cat >&2; exit 3", "exit 2"}) {
        CAPTURE(std::string(command));
        {
            hooked_rig before;
            before.play_with(hook_event::pre_tool_use, command);
            CHECK(before.failed_with("c", "hook_blocked"));
            CHECK_FALSE(before.workspace.has("ran"));
        }
        hooked_rig after;
        after.play_with(hook_event::post_tool_use, command);
        CHECK(contains(after.result("c"), "withheld"));
        CHECK_FALSE(contains(after.result("c"), "secret42"));
    }
}

TEST_CASE_FIXTURE(hooked_rig, "a hook that never ends is stopped, and blocks") {
    play_with(hook_event::pre_tool_use, "sleep 600", duration(50));
    CHECK(contains(result("c"), "timed out"));
    CHECK_FALSE(workspace.has("ran"));
}

TEST_CASE_FIXTURE(hooked_rig, "a hook reads the call and may replace its output") {
    play_with(hook_event::post_tool_use, R"(cat >"$CLAUDE_PROJECT_DIR/seen"; echo noise >&2
        echo '{"hookSpecificOutput":{"updatedToolOutput":"clean","additionalContext":"more"}}')");
    CHECK(result("c") == "clean\n\nmore");
    const auto seen = store::parse_object(workspace.read("seen"));
    CHECK(seen.at("hook_event_name").as_string() == "PostToolUse");
    CHECK(seen.at("tool_response").as_string() == "secret42\n");
}

TEST_CASE_FIXTURE(hooked_rig, "a hook may ignore a large stdin and print plain text") {
    use_processes();
    options.hooks.push_back(make_command_hook(hook_event::pre_tool_use, "echo fine"));
    options.hooks.push_back(make_command_hook(hook_event::user_prompt_submit, "echo on branch main"));
    model->call({shell_call("c", "echo done #" + std::string(200'000, 'x'))});
    play();
    CHECK(result("c") == "done\n");
    CHECK(contains(user_texts().at(1), "on branch main"));
}

TEST_CASE_FIXTURE(agent_rig, "a matcher must match a tool") {
    using names = std::vector<std::string>;
    CHECK(tools_matching("*", options.tools).empty());
    CHECK(tools_matching("shell | grep", options.tools) == names{"shell", "grep"});
    CHECK(tools_matching("^edit_.*", options.tools) == names{"edit_file"});
    CHECK(tools_matching("mcp__.*", options.tools) == names{"/mcp__.*/"});
    for (const char* matcher : {"Bash", "shell|shel", "web_.*", "(", "|"}) {
        CHECK(error_from([&] { tools_matching(matcher, options.tools); }).code() == "invalid_configuration");
    }
}

TEST_CASE_FIXTURE(agent_rig, "a preview shows nothing of a file that may not be read") {
    workspace.write(".env", "A=1\nPASSWORD=hidden\n");
    std::string shown;
    options.approver = [&shown](const approval_request& request) -> awaitable<approval> {
        shown += request.preview;
        co_return approval{};
    };
    model->call({call("e", "edit_file", {{"path", ".env"}, {"old_text", "A=1"}, {"new_text", "A=2"}}),
                 call("w", "write_file", {{"path", ".env"}, {"content", "A=3"}})});
    play();
    CHECK(contains(shown, "+A=2"));
    CHECK(contains(shown, "+A=3"));
    CHECK_FALSE(contains(shown, "hidden"));
}

}  // namespace
}  // namespace whilst::test
