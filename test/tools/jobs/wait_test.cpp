#include "test/support/agent_rig.hpp"

#include <whilst/tool_server.hpp>
#include <whilst/tools/standard.hpp>

#include <boost/json.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

struct waiting_rig : agent_rig {
    /// Has the first reply make these calls and then wait, and returns once it does.
    void wait_after(std::vector<tool_call> calls, const json::object& arguments = {}) {
        calls.push_back(call("w", "wait_background_jobs", arguments));
        model->call(std::move(calls));
        running = begin();
        until([&] { return !jobs->jobs.empty(); });
        settle();
    }

    std::string rows(std::string_view call_id = "w") const {
        std::string told;
        const json::object reply = result_json(call_id);
        for (const json::value& row : reply.at("jobs").as_array())
            told += std::string(row.at("handle").as_string()).substr(6) + ' ' +
                    std::string(row.at("status").as_string()) + "; ";
        return told;
    }

    pending<run_result> running;
};

TEST_CASE_FIXTURE(waiting_rig, "a bare wait covers every job but a service, has no limit, and gives short rows") {
    wait_after({job_call("a", "one"), job_call("s", "serve", {{"service", true}}), job_call("b", "two")});
    jobs->jobs.at(2)->finish("second");
    time->advance(std::chrono::hours(9));
    settle();
    CHECK(model->request_count() == 1);
    jobs->jobs.at(0)->finish("first");
    finish(running);
    CHECK(model->request_count() == 2);
    CHECK(rows() == "1 completed; 3 completed; ");
    json::object row = result_json("w").at("jobs").at(0).as_object();
    row.erase("duration_ms");
    CHECK(row ==
          json::parse(R"({"handle":"bg_0001","status":"completed","exit_code":0,"result":{"content":"first"}})"));
    CHECK(events().empty());
}

TEST_CASE_FIXTURE(waiting_rig,
                  "a wait returns at the first failure with its skips, and the next one waits for the rest") {
    wait_after({job_call("a", "slow"), job_call("b", "bad", {{"name", "bad"}}),
                job_call("c", "next", {{"name", "next"}, {"after", json::array(1, "bad")}}),
                job_call("d", "last", {{"after", json::array(1, "next")}})});
    model->call({call("again", "wait_background_jobs", {{"job_ids", {"bg_0002", "bg_0001"}}})});
    jobs->jobs.at(1)->finish("no", 1);
    until_requests(2);
    CHECK(rows() == "1 running; 2 failed; 3 skipped; 4 skipped; ");
    CHECK(model->request_count() == 2);
    jobs->jobs.at(0)->finish();
    finish(running);
    CHECK(rows("again") == "2 failed; 1 completed; ");
}

TEST_CASE_FIXTURE(waiting_rig, "among many long results, a failure's is kept whole") {
    std::vector<tool_call> calls(30);
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i] = job_call(std::to_string(i), "shard");
    wait_after(calls);
    for (const auto& job : jobs->jobs) job->finish(std::string(8000, 'x'), job == jobs->jobs.back() ? 1 : 0);
    finish(running);
    CHECK(result_json("w").at("jobs").at(29).at("result").at("content").as_string().size() == 8000);
    CHECK(result("w").size() <= 30'000);
}

TEST_CASE_FIXTURE(waiting_rig, "a wait with a limit outlasts a failure") {
    wait_after({job_call("a", "slow"), job_call("b", "bad")}, {{"timeout_s", 600}});
    jobs->jobs.at(1)->finish("no", 1);
    settle();
    CHECK(model->request_count() == 1);
}

TEST_CASE_FIXTURE(waiting_rig, "what would wake a sleeping agent ends a wait that has no limit") {
    wait_after({job_call("a", "train", {{"notify_on", json::array(1, "NaN")}})});
    SUBCASE("a line that the model asked to hear of") {
        jobs->jobs.at(0)->tell({job_notice::kind::matched, "NaN", 1});
    }
    SUBCASE("the host's event") {
        worker().post({.kind = "alarm"});
    }
    SUBCASE("a message") {
        worker().send("Well?");
    }
    until_requests(2);
    CHECK(rows() == "1 running; ");
    CHECK(contains(result("w"), "ended early"));
}

TEST_CASE_FIXTURE(waiting_rig, "a wait hears of the silence of a service that its jobs are queued behind") {
    wait_after({job_call("s", "serve", {{"service", true}, {"name", "up"}, {"notify_on", json::array(1, "READY")}}),
                job_call("t", "test", {{"after", json::array(1, "up")}})});
    jobs->jobs.at(0)->tell({job_notice::kind::silent});
    until_requests(2);
    CHECK(events("job_stalled").size() == 1);
}

TEST_CASE_FIXTURE(waiting_rig, "the failure of a job that has been started again is marked, and ends no wait") {
    json::object more;
    SUBCASE("under the same name") {
        more["name"] = "suite";
    }
    SUBCASE("with the same command, under another name") {}
    model->call({job_call("old", more.empty() ? "test" : "test -x", {{"name", "suite"}})});
    model->call({call("e", "write_file", {{"path", "f"}, {"content", "fixed"}}), job_call("new", "test", more),
                 call("w", "wait_background_jobs")});
    running = begin();
    until([&] { return jobs->jobs.size() == 2; });
    jobs->jobs.at(0)->finish("no", 1);
    settle();
    CHECK(model->request_count() == 2);
    jobs->jobs.at(1)->finish();
    finish(running);
    CHECK(rows() == "1 failed; 2 completed; ");
    CHECK(result_json("w").at("jobs").at(0).at("superseded_by") == "bg_0002");
    CHECK_FALSE(result_json("w").at("jobs").at(1).as_object().contains("superseded_by"));
}

TEST_CASE_FIXTURE(waiting_rig, "of copies of a command that run together, any failure ends the wait") {
    wait_after({job_call("a", "flaky"), job_call("b", "flaky")});
    jobs->jobs.at(0)->finish("no", 1);
    until_requests(2);
    CHECK_FALSE(contains(result("w"), "superseded_by"));
}

TEST_CASE_FIXTURE(waiting_rig, "an old run that outlasts the new one is marked in its event") {
    model->call({job_call("old", "test")});
    model->call({job_call("new", "test"), call("w", "wait_background_jobs", {{"job_ids", json::array(1, "bg_0002")}})});
    running = begin();
    until([&] { return jobs->jobs.size() == 2; });
    jobs->jobs.at(1)->finish();
    until_requests(3);
    jobs->jobs.at(0)->finish("no", 1);
    finish(running);
    CHECK(events().at(0).at("superseded_by") == "bg_0002");
}

TEST_CASE_FIXTURE(waiting_rig,
                  "a wait for services lasts until all are ready, and their lines do not end the next wait") {
    const json::object service{{"service", true}, {"notify_on", json::array(1, "UP")}};
    wait_after({job_call("a", "db", service), job_call("b", "web", service),
                call("up", "wait_background_jobs", {{"job_ids", {"bg_0001", "bg_0002"}}}), job_call("t", "test")});
    jobs->jobs.at(0)->tell({job_notice::kind::matched, "UP", 1});
    settle();
    CHECK(jobs->jobs.size() == 2);
    jobs->jobs.at(1)->tell({job_notice::kind::matched, "UP", 1});
    until([&] { return jobs->jobs.size() == 3; });
    settle();
    CHECK(model->request_count() == 1);
    jobs->jobs.at(2)->finish();
    until_requests(2);
    CHECK(rows() == "3 completed; ");
    CHECK(events("job_output").size() == 2);
}

TEST_CASE_FIXTURE(waiting_rig, "a wait returns for a step that others follow only if it has wake: end") {
    wait_after({job_call("a", "one", {{"name", "a"}}),
                job_call("b", "two", {{"name", "b"}, {"wake", "end"}, {"after", json::array(1, "a")}}),
                job_call("c", "three", {{"after", json::array(1, "b")}})});
    jobs->jobs.at(0)->finish();
    until([&] { return jobs->jobs.size() == 2; });
    CHECK(model->request_count() == 1);
    jobs->jobs.at(1)->finish();
    until_requests(2);
    CHECK(rows().starts_with("1 completed; 2 completed; "));
}

TEST_CASE_FIXTURE(waiting_rig, "a deferred message goes with the end that a wait brings") {
    wait_after({job_call("a", "quick"), job_call("b", "slow")}, {{"job_ids", json::array(1, "bg_0001")}});
    worker().send("Later.", urgency::deferred);
    jobs->jobs.at(0)->finish();
    until_requests(2);
    CHECK(user_texts().back() == "Later.");
}

TEST_CASE_FIXTURE(waiting_rig, "a skip outside a wait's jobs does not stand in for one that is still running") {
    model->call({job_call("a", "bad", {{"name", "a"}}), job_call("b", "next", {{"after", json::array(1, "a")}}),
                 job_call("c", "slow", {{"name", "c"}}), call("w", "wait_background_jobs", {{"job_ids", {"a", "c"}}}),
                 job_call("use", "deploy")});
    running = begin();
    until([&] { return jobs->jobs.size() == 2; });
    settle();
    jobs->jobs.at(0)->finish("no", 1);
    until_requests(2);
    CHECK(failed_with("use", "not_started"));
}

TEST_CASE_FIXTURE(waiting_rig, "after a wait that a job's question cut short, the answer is not held back") {
    model->call({job_call("a", "ask"), call("w", "wait_background_jobs"),
                 call("in", "send_job_input", {{"job_id", "bg_0001"}, {"text", "y"}}), job_call("use", "deploy")});
    running = begin();
    until([&] { return !jobs->jobs.empty(); });
    settle();
    jobs->jobs.at(0)->tell({job_notice::kind::prompt, "Sure?", 1});
    until_requests(2);
    CHECK_FALSE(failed_with("in", "not_started"));
    CHECK(failed_with("use", "not_started"));
}

TEST_CASE_FIXTURE(waiting_rig, "what follows a wait starts only if that got what it asked for") {
    const auto begin_with = [&](const json::object& job, const json::object& wait) {
        model->call({job_call("a", "build", job), call("w", "wait_background_jobs", wait),
                     call("use", "write_file", {{"path", "used"}, {"content", ""}})});
        running = begin();
        until([&] { return !jobs->jobs.empty(); });
        settle();
    };
    bool is_used = true;
    SUBCASE("a message cuts it short") {
        begin_with({}, {});
        worker().send("Well?");
        is_used = false;
    }
    SUBCASE("a message comes before a service is ready") {
        begin_with({{"service", true}, {"notify_on", json::array(1, "UP")}}, {{"job_ids", json::array(1, "bg_0001")}});
        worker().send("Well?");
        is_used = false;
    }
    SUBCASE("the minute of a run that detaches is up") {
        options.wait_for_jobs = false;
        begin_with({}, {});
        time->advance(std::chrono::minutes(1));
    }
    SUBCASE("the job ends") {
        begin_with({}, {});
        jobs->jobs.at(0)->finish();
    }
    SUBCASE("its own time is up") {
        begin_with({}, {{"timeout_s", 5}});
        time->advance(std::chrono::seconds(5));
    }
    SUBCASE("a service is ready") {
        begin_with({{"service", true}, {"notify_on", json::array(1, "UP")}}, {{"job_ids", json::array(1, "bg_0001")}});
        jobs->jobs.at(0)->tell({job_notice::kind::matched, "UP", 1});
    }
    until_requests(2);
    CHECK(workspace.has("used") == is_used);
    CHECK(failed_with("use", "not_started") == !is_used);
    CHECK(contains(result("w"), "wait again") == !is_used);
}

TEST_CASE_FIXTURE(waiting_rig, "where rows are too many to name their logs, each keeps its last line") {
    options.limits.max_jobs = 200;
    std::vector<tool_call> calls(150);
    for (std::size_t i = 0; i < calls.size(); ++i) calls[i] = job_call(std::to_string(i), "shard");
    wait_after(calls);
    until([&] { return jobs->jobs.size() == calls.size(); });
    for (const auto& job : jobs->jobs) job->finish(std::string(700, 'x') + "\n7 passed\n");
    finish(running);
    const json::object reply = result_json("w");
    for (const json::value& row : reply.at("jobs").as_array())
        REQUIRE(row.at("result").at("content").as_string().ends_with("\n7 passed\n"));
    CHECK(result("w").size() <= 30'000);
    CHECK(contains(reply.at("cut").as_string(), "query_background_job"));
}

TEST_CASE_FIXTURE(waiting_rig, "a wait that is stopped says that its jobs are not") {
    wait_after({job_call("a", "slow")});
    running.cancel();
    until([&] { return running.done(); });
    running = begin("Go on.");
    until_requests(2);
    CHECK(contains(result("w"), "has not stopped any job"));
}

TEST_CASE_FIXTURE(waiting_rig, "a wait lasts a minute where the run itself would not wait") {
    SUBCASE("when it detaches") {
        options.wait_for_jobs = false;
        wait_after({job_call("a", "slow")});
    }
    SUBCASE("for a service that announces nothing") {
        wait_after({job_call("a", "serve", {{"service", true}})}, {{"job_ids", json::array(1, "bg_0001")}});
    }
    time->advance(std::chrono::seconds(59));
    settle();
    CHECK(model->request_count() == 1);
    time->advance(std::chrono::seconds(1));
    finish(running);
    CHECK(rows() == "1 running; ");
}

TEST_CASE_FIXTURE(waiting_rig, "a wait returns once before a short cache expires, and not after a long one is bought") {
    struct cached_model : whilst::model {
        awaitable<model_reply> complete(const model_request& request) override { return inner->complete(request); }
        std::optional<duration> short_cache_for(const model_request& request) const override {
            return request.may_idle ? std::nullopt : std::optional<duration>(std::chrono::minutes(5));
        }
        std::shared_ptr<whilst::model> inner;
    };
    wrap_model = [](std::shared_ptr<whilst::model> inner) {
        auto outer = std::make_shared<cached_model>();
        outer->inner = std::move(inner);
        return outer;
    };
    wait_after({job_call("a", "slow")});
    model->call({call("again", "wait_background_jobs")});
    time->advance(std::chrono::seconds(239));
    settle();
    CHECK(model->request_count() == 1);
    time->advance(std::chrono::seconds(1));
    until_requests(2);
    time->advance(std::chrono::hours(1));
    settle();
    CHECK(model->request_count() == 2);
}

TEST_CASE_FIXTURE(waiting_rig, "a wait for nothing returns at once") {
    model->call({call("w", "wait_background_jobs")});
    play();
    CHECK(result("w") == R"({"jobs":[]})");
}

TEST_CASE_FIXTURE(agent_rig, "a tool server's bare wait gives whole rows, for the ends that it has not yet told") {
    options.tools = tools::job_tools({.has_events = false, .default_wait = std::chrono::seconds(50)});
    options.tools.push_back(tools::shell());
    tool_server server(executor(), options);
    const json::object arguments{{"command", "quick"}, {"run_in_background", true}};
    run(server.call("shell", arguments));
    jobs->jobs.at(0)->finish("early");
    settle();
    const json::value first = json::parse(run(server.call("wait_background_jobs", json::object())).text);
    CHECK(first.at("jobs").at(0).at("command") == "quick");
    CHECK(first.at("jobs").at(0).at("result").at("content") == "early");
    CHECK(run(server.call("wait_background_jobs", json::object())).text == R"({"jobs":[]})");
    run(server.close());
}

TEST_CASE_FIXTURE(agent_rig, "a tool server's wait lasts a minute if neither its host nor its client gives a limit") {
    options.tools = tools::job_tools();
    options.tools.push_back(tools::shell());
    tool_server server(executor(), options);
    const json::object arguments{{"command", "slow"}, {"run_in_background", true}};
    run(server.call("shell", arguments));
    const auto waiting = start(server.call("wait_background_jobs", json::object()));
    settle();
    CHECK_FALSE(waiting.done());
    time->advance(std::chrono::minutes(1));
    CHECK(contains(finish(waiting).text, "running"));
    run(server.close());
}

}  // namespace
}  // namespace whilst::test
