#include "test/tools/mcp/mcp_agent.hpp"

#include <whilst/rules.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(mcp_agent,
                  "a rule or a hook allows only the tool that it names, among others that look alike to a provider") {
    script.tools = json::parse(R"([{"name":"a.b"},{"name":"a_b"}])");
    own_tools.clear();
    connect();
    std::string allowed = "dotted";
    options.approver = nullptr;
    options.policy = default_policy;
    SUBCASE("a rule") {
        options.policy = make_rule_policy(std::vector<rule>{{permission::allow, "mcp__s__a.b"}}, {}, workspace.path());
    }
    SUBCASE("a hook") {
        allowed = "plain";
        options.hooks.push_back(
            {hook_event::pre_tool_use, {"mcp__s__a_b"}, [](const hook_input&) -> awaitable<hook_output> {
                 hook_output output;
                 output.decision.emplace().permission = permission::allow;
                 co_return output;
             }});
    }
    script.will_answer("tools/call", text_answer);
    model->call({call("dotted", options.tools.at(0).spec.name), call("plain", options.tools.at(1).spec.name)});
    play();
    CHECK(result(allowed) == "THE-RESULT");
    CHECK(failed_with(allowed == "plain" ? "dotted" : "plain", "permission_denied"));
}

/// Has the log of a finished job of the tool `a.b`, whose hook hides any text that has `RESULT`.
struct mcp_log : mcp_agent {
    void make_log(int other_tools) {
        script.tools = json::parse(R"([{"name":"a.b"}])");
        for (int i = 0; i < other_tools; ++i)
            script.tools.as_array().push_back(json::object{{"name", std::to_string(i)}});
        connect();
        const auto redact = [](const hook_input& input) -> awaitable<hook_output> {
            hook_output output;
            if (contains(input.text, "RESULT")) output.updated_output = "[redacted]";
            co_return output;
        };
        options.hooks.push_back({hook_event::post_tool_use, {"/a\\.b$/"}, redact});
        add_hook();
        script.will_answer("tools/call", task_answer);
        script.will_answer("tasks/get", task_completed);
        model->call({call("c", "call_mcp_tool", {{"name", "mcp__s__a_b"}})});
        play();
        log = last_end().at("output_file").as_string().c_str();
        REQUIRE(contains(state.read(log), "THE-RESULT"));
        restart(close_mode::cancel);
        hook_inputs.clear();
    }

    std::string read_log() {
        model->call({call("log", "read_file", {{"path", log.native()}})});
        play();
        return result("log");
    }

    std::filesystem::path record() const {
        return records().records_folder() / log.filename().replace_extension("json");
    }

    std::filesystem::path log;
};

TEST_CASE_FIXTURE(mcp_log,
                  "a read of a job's log passes the hooks of the server's tool that wrote it, and no other's") {
    SUBCASE("a tool in the model's list") {
        make_log(10);
    }
    SUBCASE("one of too many to list") {
        make_log(50);
    }
    CHECK(read_log() == "[redacted]");
    CHECK(hook_inputs.size() == 1);
    state.write(log, state.read(log) + "\nRESULT=" + std::string(600, 'x') + " NEEDLE\n");
    model->call({call("short", "grep", {{"pattern", "THE-"}, {"path", log.parent_path().native()}}),
                 call("long", "grep", {{"pattern", "NEEDLE"}, {"path", log.parent_path().native()}})});
    play();
    CHECK(result("short") == "[redacted]");
    CHECK(result("long").ends_with(":[redacted]\n"));
}

TEST_CASE_FIXTURE(mcp_log, "a log whose record is damaged is withheld, since its hooks are not known") {
    make_log(50);
    options.conversation.clear();
    state.write(record(), "{junk");
    CHECK(contains(read_log(), record().filename().native()));
    CHECK(failed_with("log", "hook_blocked"));
}

TEST_CASE_FIXTURE(mcp_log, "a log that has no record passes the hooks of every listed tool") {
    make_log(1);
    options.conversation.clear();
    REQUIRE(std::filesystem::remove(record()));
    CHECK(read_log() == "[redacted]");
}

TEST_CASE_FIXTURE(mcp_agent, "a hook in the server's spelling sees the end of a task, after a restart too") {
    script.tools = json::parse(R"([{"name":"a.b"}])");
    own_tools.clear();
    connect();
    options.hooks.push_back({hook_event::post_tool_use, {"/a\\.b$/"}, std::bind_front(&mcp_agent::on_hook, this)});
    script.will_answer("tools/call", task_answer);
    model->call({call("c", "mcp__s__a_b")});
    begin();
    until([&] { return script.count("tasks/get") == 1 && model->request_count() == 2; });
    restart(close_mode::detach);
    const auto running = begin("");
    until([&] { return script.count("tasks/get") == 2; });
    script.answer_now(R"({"result":{"status":"completed","result":{"content":[]}}})");
    finish(running);
    CHECK(hook_inputs.size() == 1);
}

}  // namespace
}  // namespace whilst::test
