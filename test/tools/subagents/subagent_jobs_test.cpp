#include "runtime/jobs/log_expiry.hpp"
#include "runtime/jobs/logged_ends.hpp"
#include "test/support/agent_rig.hpp"

#include <whilst/tool_server.hpp>
#include <whilst/tools/standard.hpp>
#include <whilst/tools/subagent.hpp>

#include <boost/json/parse.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A parent that delegates in the background, to a subagent that starts a job and then repeats what it hears.
struct delegating_rig : agent_rig {
    delegating_rig() {
        options.tools.clear();
        tools::add_standard(options, {.subagents = false});
        options.tools.push_back(tools::subagent_tool({.tools = {tools::shell(), tools::subagent_tool({})}}));
        // Real processes, since only they outlive a close.
        use_processes();
        cast();
    }

    void cast() {
        for (int i = 0; i < 20; ++i) model->then(std::bind_front(&delegating_rig::reply_to, this));
    }

    awaitable<model_reply> reply_to(const model_request& request) {
        const bool is_child = request.messages.front()->text == "Build it.";
        model_reply reply;
        reply.message.text = is_child ? "heard: " + request.messages.back()->text : "waiting";
        if (is_child) heard.push_back(request.messages.back()->text);
        if (is_child && later_call) reply.message.calls.push_back(*std::exchange(later_call, std::nullopt));
        if (request.messages.size() > 1) co_return reply;
        reply.message.calls.push_back(
            is_child ? childs_call : call("task", "task", {{"description", "Build it."}, {"name", "helper"}}));
        co_return reply;
    }

    /// Starts the run, and gives it once the subagent waits for its job.
    pending<run_result> delegate() {
        auto running = begin();
        until([&] { return heard.size() == 2 && model->request_count() == 4; });
        subagent = worker().jobs().resolve("helper");
        inner = records().load(std::string(json::parse(heard[1]).at("job_id").as_string())).value();
        return running;
    }

    job_status status_of(const job_record& job) const { return records().load(job.id()).value().status(); }

    tool_call childs_call = job_call("inner", "until [ -e go ]; do sleep 0.02; done; echo built-it");
    std::optional<tool_call> later_call;
    std::vector<std::string> heard;
    job_record subagent;
    job_record inner;
};

TEST_CASE_FIXTURE(delegating_rig, "a background subagent has jobs of its own, whose ends go to it alone") {
    const auto running = delegate();
    CHECK(inner.spec.conversation_id == subagent.id());
    CHECK(subagent.spec.conversation_id == worker().conversation_id());
    workspace.write("go", "");
    finish(running);
    CHECK(contains(heard.back(), "built-it"));
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("job_id").as_string() == subagent.id());
}

TEST_CASE_FIXTURE(delegating_rig, "a message can be left for a background subagent, by its job's id") {
    const auto running = delegate();
    const whilst::workspace other(executor(), {{.storage = options.storage}});
    other.send(subagent.id(), {.text = "Use ninja."});
    until([&] { return heard.size() == 3; });
    CHECK(heard.back() == "Use ninja.");
    CHECK(run(describe_conversation(options.storage, subagent.id())).jobs == 1);
    workspace.write("go", "");
    finish(running);
    CHECK(user_texts().size() == 2);
    CHECK(contains(error_from([&] { other.send(subagent.id(), {.text = "Too late."}); }).what(), "has ended"));
}

TEST_CASE_FIXTURE(delegating_rig, "the user is told of a message that a subagent never read") {
    const auto watcher = std::make_shared<notice_log>();
    options.observer = watcher;
    const auto running = delegate();
    const whilst::workspace other(executor(), {{.storage = options.storage}});
    other.send(subagent.id(), {.text = "Then use ninja.", .when = urgency::deferred});
    run(worker().jobs().async_cancel(subagent.id()));
    finish(running);
    CHECK(contains(watcher->lines, "bg_0001 (helper) has ended without reading a message"));
}

TEST_CASE_FIXTURE(delegating_rig, "a paused subagent's job runs on, is kept from expiry, and is heard of once") {
    delegate();
    restart(close_mode::keep_jobs);
    workspace.write("go", "");
    const whilst::workspace other(executor(), {{.storage = options.storage}});
    CHECK(run(other.jobs().async_wait(inner.id())).status() == job_status::completed);
    CHECK(run(other.async_prune({.budget = {.max_age = {}}, .records_too = true})).undelivered == 1);
    run(other.async_close());
    cast();
    play("");
    CHECK(std::ranges::count_if(heard, [](const std::string& one) { return contains(one, "runtime_event"); }) == 1);
    CHECK(contains(events().at(0).at("result").at("content").as_string(), "built-it"));
}

TEST_CASE_FIXTURE(delegating_rig, "cancelling a subagent cancels its jobs, those from an earlier process too") {
    delegate();
    restart(close_mode::keep_jobs);
    cast();
    const auto running = begin("");
    const whilst::workspace other(executor(), {{.storage = options.storage}});
    other.send(subagent.id(), {.text = "Are you there?"});
    until([&] { return heard.size() == 3; });
    run(worker().jobs().async_cancel(subagent.id()));
    CHECK(status_of(subagent) == job_status::cancelled);
    CHECK(status_of(inner) == job_status::cancelled);
    finish(running);
}

TEST_CASE_FIXTURE(delegating_rig, "cancelling a paused subagent, with no agent alive, cancels its jobs") {
    delegate();
    restart(close_mode::keep_jobs);
    const whilst::workspace other(executor(), {{.storage = options.storage}});
    run(other.jobs().async_cancel(subagent.id()));
    run(other.async_close(close_mode::keep_jobs));
    CHECK(status_of(subagent) == job_status::cancelled);
    CHECK(status_of(inner) == job_status::cancelled);
}

TEST_CASE_FIXTURE(delegating_rig, "a client that asks about a paused subagent is told why it does not end") {
    delegate();
    restart(close_mode::keep_jobs);
    tool_server server(executor(), {.tools = tools::job_tools(), .storage = options.storage});
    const json::value told = json::parse(run(server.call("query_background_job", {{"job_id", subagent.handle}})).text);
    run(server.close());
    CHECK(told.at("waits_for") == "its conversation to be continued");
}

TEST_CASE_FIXTURE(delegating_rig, "a subagent cannot start another, even as a job") {
    childs_call = call("task", "task", {{"description", "Go deeper."}, {"run_in_background", true}});
    play();
    CHECK(contains(heard.back(), "a subagent cannot start another"));
}

TEST_CASE_FIXTURE(delegating_rig, "a subagent's own observer hears of its jobs") {
    struct watcher : observer {
        std::shared_ptr<observer> for_subagent(const std::string& /*id*/) override {
            return child = std::make_shared<watcher>();
        }
        void on_job_started(const job_record& job) override { told += "started " + job.handle; }
        void on_job_ended(const job_record& job) override { told += ", ended " + job.handle; }
        std::shared_ptr<watcher> child;
        std::string told;
    };
    const auto parent = std::make_shared<watcher>();
    options.observer = parent;
    workspace.write("go", "");
    play();
    CHECK(parent->told == "started bg_0001, ended bg_0001");
    CHECK(parent->child->told == "started bg_0002, ended bg_0002");
}

TEST_CASE_FIXTURE(delegating_rig, "a subagent that cannot resume leaves no job running") {
    delegate();
    restart(close_mode::keep_jobs);
    const auto log = log_of_conversation(options.storage.resolved(), subagent.id()).name();
    std::string lines = state.read(log);
    state.write(log, lines.insert(lines.find('\n') + 1, "garbage\n"));
    cast();
    play("");
    CHECK(status_of(subagent) == job_status::failed);
    CHECK(status_of(inner) == job_status::cancelled);
}

TEST_CASE_FIXTURE(delegating_rig, "a subagent resumes in its own folder, wherever its parent does") {
    workspace.write("server/marker", "");
    options.folder = "server";
    delegate();
    restart(close_mode::keep_jobs);
    options.folder.clear();
    restart(close_mode::keep_jobs);
    later_call = shell_call("where", "pwd");
    cast();
    workspace.write("server/go", "");
    play("");
    CHECK(contains(heard.back(), "/server\n"));
}

TEST_CASE_FIXTURE(delegating_rig, "the jobs that ended with a subagent are pruned with it") {
    const auto running = delegate();
    run(worker().jobs().async_cancel(subagent.id()));
    finish(running);
    CHECK(contains(run(worker().jobs().async_read(subagent.id(), 0, 9000)).bytes, "> shell"));
    const auto pruned = run(prune_jobs(options.storage, {.budget = {.max_age = {}}, .records_too = true}, nullptr));
    CHECK(pruned.records == 2);
    CHECK(pruned.undelivered == 0);
}

TEST_CASE_FIXTURE(delegating_rig, "a message for a job that has yet to start is refused as that") {
    delegate();
    const job_record queued = run(worker().jobs().async_submit({.command = "true", .after = {subagent.id()}}));
    const whilst::workspace other(executor(), {{.storage = options.storage}});
    CHECK(contains(error_from([&] { other.send(queued.id(), {.text = "Early."}); }).what(), "has yet to start"));
}

}  // namespace
}  // namespace whilst::test
