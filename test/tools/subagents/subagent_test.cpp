#include "test/support/agent_rig.hpp"

#include <whilst/tools/files.hpp>
#include <whilst/tools/standard.hpp>
#include <whilst/tools/subagent.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

tool_call delegation() {
    return call("task", "task", {{"description", "Count the files."}});
}

/// A step that keeps the texts of its request.
scripted_model::step answer_noting(std::string& seen, const std::string& answer) {
    return [&seen, answer](const model_request& request) -> awaitable<model_reply> {
        for (const auto& one : request.messages) seen += one->text + "\n";
        model_reply reply;
        reply.message.text = answer;
        reply.usage.input = 10;
        co_return reply;
    };
}

TEST_CASE_FIXTURE(agent_rig, "a subagent starts fresh, has no jobs or subagents, and its usage counts") {
    std::string child;
    std::string parent;
    model->call({delegation()}).call({job_call("job", "make"), delegation(), call("list", "list_background_jobs")});
    model->then(answer_noting(child, "None.")).then(answer_noting(parent, "done"));
    CHECK(play().usage.input == 20);
    CHECK(child.starts_with("Count the files."));
    CHECK(contains(child, "run_in_background is not an argument"));
    CHECK(contains(child, "there is no tool task"));
    CHECK(contains(child, "there is no tool list_background_jobs"));
    CHECK(result("task") == "None.");
    CHECK_FALSE(contains(parent, "unknown_tool"));
    CHECK(jobs->jobs.empty());
}

TEST_CASE_FIXTURE(agent_rig, "a subagent stops at 30 requests, and its parent goes on") {
    model->call({delegation()});
    for (int i = 0; i < 30; ++i) model->call({call("", "glob", {{"pattern", "*"}})});
    model->say("gave up");
    CHECK(play().text == "gave up");
    CHECK(failed_with("task", "turn_limit"));
}

TEST_CASE_FIXTURE(agent_rig, "cancelling the parent stops its subagent's command") {
    model->call({delegation()}).call({shell_call("inner", "pytest")});
    auto running = begin();
    until([&] { return !jobs->jobs.empty() && jobs->jobs[0]->tell; });
    running.cancel();
    until([&] { return running.done() && jobs->jobs[0]->stopped; });
    CHECK(running.was_cancelled());
    CHECK(model->request_count() == 2);
    play("Go on.");
    CHECK(failed_with("task", "interrupted"));
    CHECK(record_count() == 0);
}

TEST_CASE_FIXTURE(agent_rig, "rules and hooks apply inside a subagent") {
    options.policy = [](const action& attempt) {
        return ruling{attempt.subject == "rm x" ? permission::deny : permission::allow};
    };
    const auto refuse = [](const hook_input&) -> awaitable<hook_output> {
        hook_output verdict;
        verdict.block = "not today";
        co_return verdict;
    };
    options.hooks.push_back({hook_event::pre_tool_use, {"write_file"}, refuse});
    std::string child;
    model->call({delegation()});
    model->call({shell_call("rm", "rm x"), call("write", "write_file", {{"path", "a"}, {"content", "b"}})});
    model->then(answer_noting(child, "Refused."));
    play();
    CHECK(contains(child, "Error [permission_denied]"));
    CHECK(contains(child, "Error [hook_blocked]: not today"));
    CHECK(jobs->jobs.empty());
    CHECK_FALSE(workspace.has("a"));
}

TEST_CASE_FIXTURE(agent_rig, "a subagent's writes make its parent's job stale") {
    model->call({job_call("job", "make"), delegation()});
    model->call({call("write", "write_file", {{"path", "a.c"}, {"content", "b"}})}).say("Written.").say("waiting");
    const auto running = begin();
    until_requests(4);
    jobs->jobs[0]->finish();
    finish(running);
    REQUIRE(events().size() == 1);
    CHECK(json::serialize(events()[0].at("stale_files")) == R"(["a.c"])");
}

TEST_CASE_FIXTURE(agent_rig,
                  "a subagent with only the file tools runs nothing, and reads logs through the shell's hook") {
    options.tools.clear();
    whilst::tools::add_standard(options, {.subagents = false});
    options.tools.push_back(whilst::tools::subagent_tool({.tools = whilst::tools::file_tools(), .max_turns = 10}));
    const auto redact = [](const hook_input&) -> awaitable<hook_output> {
        hook_output verdict;
        verdict.updated_output = "[redacted]";
        co_return verdict;
    };
    options.hooks.push_back({hook_event::post_tool_use, {"shell"}, redact});
    const auto log = state.write(records().logs_folder() / "some.log", "token42");
    std::string child;
    model->call({delegation()}).call({shell_call("s", "ls"), call("r", "read_file", {{"path", log.native()}})});
    model->then(answer_noting(child, "Read."));
    play();
    CHECK(contains(child, "there is no tool shell"));
    CHECK(contains(child, "[redacted]"));
    CHECK_FALSE(contains(child, "token42"));
}

TEST_CASE_FIXTURE(agent_rig,
                  "a background subagent pauses with its agent, goes on with the next, and repeats no call") {
    const auto cast = [](const model_request& request) -> awaitable<model_reply> {
        model_reply reply;
        const bool is_child = request.messages.front()->text == "Count the files.";
        if (request.messages.size() > 1) {
            reply.message.text = is_child ? "None." : "waiting";
        } else if (is_child) {
            reply.message.calls.push_back(shell_call("inner", "ls"));
        } else {
            reply.message.calls.push_back(
                call("task", "task", {{"description", "Count the files."}, {"name", "count"}}));
        }
        co_return reply;
    };
    std::string asker;
    options.approver = [&asker](const approval_request& request) -> awaitable<approval> {
        asker = request.asker;
        co_return approval{.granted = true};
    };
    for (int i = 0; i < 3; ++i) model->then(cast);
    begin();
    until([&] { return !jobs->jobs.empty() && jobs->jobs[0]->tell && model->request_count() == 3; });
    CHECK(asker == "bg_0001 (count)");
    const job_record job = worker().jobs().running().at(0);
    restart(close_mode::keep_jobs);
    CHECK(records().load(job.id()).value().status() == job_status::running);

    const std::size_t commands = jobs->jobs.size();
    model->then(cast);
    play("");
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("result").at("content") == "None.");
    CHECK(jobs->jobs.size() == commands);
    const std::string log = state.read(job.output_file());
    CHECK(log.starts_with("> shell"));
    CHECK(log.ends_with("None.\n"));
}

}  // namespace
}  // namespace whilst::test
