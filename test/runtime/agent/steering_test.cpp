#include "test/support/agent_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A run whose model has started one job and stopped.
struct waiting_agent : agent_rig {
    explicit waiting_agent(json::object more = {}) {
        model->call({job_call("j", "work", std::move(more))});
        running = begin();
        until_requests(2);
    }

    pending<run_result> running;
};

TEST_CASE_FIXTURE(waiting_agent, "an immediate message wakes the loop and leaves the job alone") {
    worker().send("Stop! I mean, what time is it?");
    until_requests(3);
    CHECK(user_texts().back() == "Stop! I mean, what time is it?");
    CHECK_FALSE(jobs->jobs[0]->stopped);
    CHECK_FALSE(running.done());
}

TEST_CASE_FIXTURE(waiting_agent, "deferred messages follow the next batch, in order") {
    worker().send("First.", urgency::deferred);
    worker().send("Second.", urgency::deferred);
    settle();
    CHECK(model->request_count() == 2);
    jobs->jobs[0]->finish();
    finish(running);
    CHECK(model->request_count() == 3);
    REQUIRE(user_texts().size() == 4);
    CHECK(contains(user_texts()[1], "runtime_event"));
    CHECK(user_texts()[2] == "First.");
    CHECK(user_texts()[3] == "Second.");
}

TEST_CASE_FIXTURE(agent_rig, "a quiet event does not release a deferred message") {
    model->call({job_call("j", "build")});
    const auto running = begin();
    until_requests(2);
    worker().send("Deploy.", urgency::deferred);
    worker().post({.kind = "mentioned_file", .quiet = true});
    worker().send("What is this?");
    until_requests(3);
    CHECK(std::ranges::count(user_texts(), "Deploy.") == 0);
    jobs->jobs.at(0)->finish();
    finish(running);
    CHECK(user_texts().back() == "Deploy.");
}

TEST_CASE_FIXTURE(waiting_agent, "an interrupt aborts the request in flight and comes with the jobs' ends") {
    model->then([this](const model_request&) -> awaitable<model_reply> {
        co_await time->sleep(std::chrono::hours(1));
        co_return model_reply{};
    });
    worker().send("Think hard.");
    until_requests(3);
    worker().send("Change of plan.", urgency::interrupt);
    finish(running);
    CHECK(model->request_count() == 4);
    CHECK(events().at(0).at("status") == "cancelled");
    CHECK(user_texts().back() == "Change of plan.");
}

TEST_CASE_FIXTURE(agent_rig, "an interrupt during an approval runs nothing") {
    options.approver = [this](const approval_request&) -> awaitable<approval> {
        co_await time->sleep(std::chrono::hours(1));
        co_return approval{true};
    };
    model->call({shell_call("s", "work")});
    const auto running = begin();
    worker().send("No.", urgency::interrupt);
    finish(running);
    CHECK(failed_with("s", "not_started"));
    CHECK(jobs->jobs.empty());
}

TEST_CASE_FIXTURE(waiting_agent, "between runs, a job's end is work") {
    running.cancel();
    settle();
    const auto idle = start(worker().async_wait_for_work());
    CHECK_FALSE(idle.done());
    jobs->jobs[0]->finish();
    finish(idle);
    play("");
    CHECK(events().size() == 1);
}

TEST_CASE_FIXTURE(waiting_agent, "a wait ends with its time, a message or its job, and only the last delivers") {
    const json::object one_job{{"job_ids", {"bg_0001"}}};
    model->call({call("late", "wait_background_jobs", {{"timeout_s", 60}})});
    for (const char* id : {"spoken", "ended"}) model->call({call(id, "wait_background_jobs", one_job)});
    worker().send("Wait for it.");
    until_requests(3);
    time->advance(std::chrono::seconds(60));
    until_requests(4);
    worker().send("Still there?");
    until_requests(5);
    jobs->jobs[0]->finish("out");
    finish(running);
    CHECK(result_json("late").at("jobs").at(0).at("status") == "running");
    CHECK(result_json("spoken").at("jobs").at(0).at("status") == "running");
    CHECK(result_json("ended").at("jobs").at(0).at("result").at("content") == "out");
    CHECK(events().empty());
}

TEST_CASE_FIXTURE(agent_rig, "a wait's results share the limit, and a list has none") {
    model->call({job_call("a", "work"), job_call("b", "work"), job_call("c", "work"),
                 call("w", "wait_background_jobs", {{"job_ids", {"bg_0001", "bg_0002", "bg_0003"}}}),
                 call("l", "list_background_jobs")});
    const auto running = begin();
    for (const auto& job : jobs->jobs) job->finish(job == jobs->jobs[1] ? "short" : std::string(25'000, '\n'));
    finish(running);
    CHECK(result("w").size() <= 30'000);
    CHECK(result_json("w").at("jobs").at(1).at("result").at("content") == "short");
    CHECK(result_json("l").at("jobs").as_array().size() == 3);
    CHECK_FALSE(contains(result("l"), "short"));
}

TEST_CASE("a service holds the run only until it has announced itself") {
    waiting_agent rig({{"service", true}, {"notify_on", {"ready"}}});
    CHECK_FALSE(rig.running.done());
    for (int i = 0; i < 2; ++i) rig.jobs->jobs[0]->tell({job_notice::kind::matched, "ready on 80"});
    rig.finish(rig.running);
    REQUIRE(rig.events("job_output").size() == 1);
    CHECK(rig.events("job_output")[0].at("line") == "ready on 80");
    CHECK_FALSE(rig.jobs->jobs[0]->stopped);
}

TEST_CASE_FIXTURE(waiting_agent, "a question ends a wait, and is not told if it was answered first") {
    model->call({call("w", "wait_background_jobs", {{"job_ids", {"bg_0001"}}})});
    worker().send("Wait for it.");
    until_requests(3);
    jobs->jobs[0]->tell({job_notice::kind::prompt, "First?", 0});
    jobs->jobs[0]->tell({job_notice::kind::active});
    settle();
    CHECK(model->request_count() == 3);
    jobs->jobs[0]->tell({job_notice::kind::prompt, "Second?", 1});
    until_requests(4);
    REQUIRE(events("job_stalled").size() == 1);
    CHECK(events("job_stalled")[0].at("output") == "Second?");
}

TEST_CASE_FIXTURE(agent_rig, "a stall that goes stale whilst a hook holds it is dropped, whoever looks for work") {
    std::vector<std::string> held;
    options.hooks.push_back({hook_event::post_tool_use, {}, [&](const hook_input& input) -> awaitable<hook_output> {
                                 held.push_back(input.text);
                                 co_await time->sleep(std::chrono::seconds(1));
                                 co_return hook_output{};
                             }});
    model->call({job_call("a", "work"), job_call("b", "work")});
    const auto running = begin();
    until_requests(2);
    jobs->jobs[0]->tell({job_notice::kind::prompt, "Sure?"});
    jobs->jobs[1]->finish("out");
    settle();
    REQUIRE(held == std::vector<std::string>{"Sure?"});
    jobs->jobs[0]->tell({job_notice::kind::active});
    settle();
    CHECK(start(worker().async_wait_for_work()).done());

    for (int i = 0; i < 3; ++i) {
        time->advance(std::chrono::seconds(1));
        settle();
    }
    CHECK(model->request_count() == 3);
    CHECK(events("job_stalled").empty());
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("batch") == json::object{{"index", 0}, {"total", 1}});
    CHECK_FALSE(running.done());
}

TEST_CASE_FIXTURE(waiting_agent, "a job whose state is hidden fails a run that waits for it, but not an idle wait") {
    const job_notice hidden{job_notice::kind::unreachable, "no route"};
    jobs->jobs[0]->tell(hidden);
    CHECK(contains(error_from([&] { finish(running); }).what(), "cannot tell how bg_0001 stands: no route"));
    const auto idle = start(worker().async_wait_for_work());
    jobs->jobs[0]->tell(hidden);
    settle();
    CHECK_FALSE(idle.done());
    jobs->jobs[0]->finish();
    CHECK_NOTHROW(finish(idle));
}

TEST_CASE_FIXTURE(waiting_agent, "silence is mentioned once a job") {
    for (int i = 0; i < 2; ++i) {
        jobs->jobs[0]->tell({job_notice::kind::silent, "so far"});
        settle();
        jobs->jobs[0]->tell({job_notice::kind::active});
    }
    CHECK(model->request_count() == 3);
    CHECK(events("job_stalled").at(0).at("reason") == "silent");
}

TEST_CASE_FIXTURE(agent_rig, "after a promotion, nothing that could depend on it starts") {
    model->call({shell_call("slow", "work"), call("read", "glob", {{"pattern", "*"}}), job_call("next", "work"),
                 call("task", "task", {{"description", "x"}}), call("list", "list_background_jobs")});
    const auto running = begin();
    REQUIRE(worker().jobs().promote());
    until_requests(2);
    CHECK(result_json("slow").at("output") == "");
    CHECK_FALSE(result("list").starts_with("Error"));
    for (const char* id : {"read", "next", "task"}) CHECK(failed_with(id, "not_started"));
    CHECK(contains(result("next"), "bg_0001"));
}

TEST_CASE_FIXTURE(agent_rig, "a yes for always covers that subject for the rest of the conversation") {
    std::vector<std::string> asked;
    options.approver = [&](const approval_request& request) -> awaitable<approval> {
        asked.push_back(request.preview);
        co_return approval{.granted = true, .covers = approval::scope::same_subject};
    };
    const json::object service{{"service", true}};
    model->call({shell_call("a", "serve", service)});
    play();
    restart(close_mode::cancel);
    model->call({shell_call("b", "serve", service), shell_call("c", "serve; more", service)});
    play();
    CHECK(asked == std::vector<std::string>{"serve", "serve; more"});
}

TEST_CASE_FIXTURE(agent_rig, "a yes for any file does not answer a rule about one") {
    std::vector<std::string> asked;
    options.policy = [](const action& one) { return ruling{permission::ask, "", one.subject == "guarded"}; };
    options.approver = [&](const approval_request& request) -> awaitable<approval> {
        asked.push_back(request.action.subject);
        co_return approval{.granted = true, .covers = approval::scope::same_tool};
    };
    for (const char* path : {"a", "b", "guarded", "guarded"}) {
        model->call({call("", "write_file", {{"path", path}, {"content", ""}})});
    }
    play();
    CHECK(asked == std::vector<std::string>{"a", "guarded"});
}

}  // namespace
}  // namespace whilst::test
