#include "test/support/agent_rig.hpp"

#include <whilst/command_hook.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

awaitable<hook_output> redact(const hook_input& input) {
    hook_output output;
    output.updated_output = boost::replace_all_copy(input.text, "TOKEN-12345678", "[hidden]");
    co_return output;
}

struct real_rig : agent_rig {
    real_rig() { use_processes(); }
};

TEST_CASE_FIXTURE(real_rig, "a redacting hook sees whole lines, and what it altered cannot be written back") {
    options.hooks.push_back({.event = hook_event::post_tool_use, .run = redact});
    workspace.write("f", "key=TOKEN-12345678\n");
    workspace.write("long", std::string(500, ' ') + "TOKEN-12345678" + std::string(92, '.') + "needle\n");
    model->call({call("column", "read_file", {{"path", "f"}, {"column", 10}}),
                 call("grep", "grep", {{"pattern", "needle"}}), call("whole", "read_file", {{"path", "f"}}),
                 call("write", "write_file", {{"path", "f"}, {"content", "key=[hidden]\n"}}),
                 job_call("job", "cat f")});
    model->call({call("wait", "wait_background_jobs", {{"job_ids", json::array{"bg_0001"}}}),
                 call("offset", "query_background_job", {{"job_id", "bg_0001"}, {"offset", 10}})});
    model->say("done");
    play();
    for (const char* id : {"column", "grep", "whole", "wait", "offset"})
        CHECK_MESSAGE(!contains(result(id), "345678"), id);
    CHECK(contains(result("grep"), "needle"));
    CHECK(failed_with("write", "file_not_read"));
}

TEST_CASE_FIXTURE(real_rig, "a hook's continue:false ends the run before any other call") {
    for (const auto event : {hook_event::pre_tool_use, hook_event::post_tool_use}) {
        options.hooks = {make_command_hook(event, R"(echo '{"continue": false, "stopReason": "enough"}')")};
        model->call({shell_call("a", "true"), shell_call("b", "touch ran")});
        CHECK(contains(error_from([&] { play(); }).what(), "enough"));
        CHECK_FALSE(workspace.has("ran"));
        restart(close_mode::cancel);
    }
}

TEST_CASE_FIXTURE(real_rig, "what a prompt hook prints is context unless it is a verdict") {
    for (const std::string printed : {R"(the "decision" is yours)", R"({"branch": "main"})", "{curly} text"}) {
        options.hooks = {make_command_hook(hook_event::user_prompt_submit, "echo '" + printed + "'")};
        model->say("done");
        play();
        CHECK(user_texts().back() == printed);
        restart(close_mode::cancel);
    }
}

TEST_CASE_FIXTURE(real_rig, "a key never reaches a log, and silence and a long progress bar are explained") {
    options.secrets = {"sk-0123456789abcdef"};
    workspace.write("key", "sk-0123456789abcdef\n");
    model->call({shell_call("silent", "true"), shell_call("bar", R"(cat key; printf 'step %d\r' {1..50})")});
    model->say("done");
    play();
    CHECK(contains(result("silent"), "no output"));
    const std::string log = log_named_in(result("bar"));
    CHECK(log.starts_with("[masked]\n"));
    CHECK(contains(log, "step 25\r"));
}

TEST_CASE_FIXTURE(real_rig, "a program that buffers its output to a pipe is heard at once") {
    model->call({shell_call("s", "{ echo ready; sleep 600; } | sed s/ready/Listening/",
                            {{"service", true}, {"notify_on", json::array{"Listening"}}})});
    model->say("waiting");
    model->say("done");
    play();
    CHECK(events("job_output").size() == 1);
}

TEST_CASE_FIXTURE(real_rig, "a run's logs stay within the budget as it goes") {
    constexpr std::uint64_t budget = 1'000'000;
    options.log_budget = log_budget{.max_bytes = budget};
    for (int i = 0; i < 12; ++i)
        model->call({shell_call("s" + std::to_string(i), "head -c 300000 /dev/zero | tr '\\0' x")});
    model->say("done");
    options.context_tokens = 0;
    play();
    std::uint64_t kept = 0;
    for (const auto& log : std::filesystem::directory_iterator(records().logs_folder())) kept += log.file_size();
    CHECK(kept == 900'000);
}

TEST_CASE_FIXTURE(agent_rig, "a second copy of a running command names the first") {
    model->call({job_call("a", "make"), job_call("b", "make"), job_call("c", "make test")});
    model->say("waiting");
    const auto run = begin();
    until_requests(2);
    CHECK_FALSE(result_json("a").contains("same_as"));
    CHECK(result_json("b").at("same_as") == "bg_0001");
    CHECK_FALSE(result_json("c").contains("same_as"));
}

}  // namespace
}  // namespace whilst::test
