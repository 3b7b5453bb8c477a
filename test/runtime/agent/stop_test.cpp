#include "test/support/agent_rig.hpp"

#include <whilst/workspace.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// Waits as a host's code might, and makes nothing of being cancelled.
awaitable<void> join_carelessly(std::shared_ptr<manual_clock> time, bool resets_cancellation) {
    task_group group(co_await asio::this_coro::executor);
    group.spawn(time->sleep(std::chrono::hours(1)));
    try {
        co_await group.join();
    } catch (const std::exception&) {
        // The run must stop all the same.
    }
    if (resets_cancellation) co_await ignore_cancellation();
}

struct stoppable_agent : agent_rig {
    void never_answer() {
        options.approver = [this](const approval_request&) -> awaitable<approval> {
            asked = true;
            co_await time->sleep(std::chrono::hours(1));
            co_return approval{true};
        };
    }

    conversation_summary summary() { return run(list_conversations(options.storage, {})).at(0); }

    bool asked = false;
};

TEST_CASE_FIXTURE(agent_rig, "neither a tool nor an approver can swallow the run's cancellation") {
    bool resets = false;
    bool is_approver = false;
    SUBCASE("a tool that joins") {}
    SUBCASE("a tool that ignores cancellation") {
        resets = true;
    }
    SUBCASE("an approver that joins") {
        is_approver = true;
    }
    SUBCASE("an approver that ignores cancellation") {
        is_approver = resets = true;
    }
    const auto join = [&](tool_context&, const json::object&) -> awaitable<tool_result> {
        co_await join_carelessly(time, resets);
        co_return tool_result{"joined"};
    };
    options.tools.push_back({.spec = {"join"}, .run = join});
    options.approver = [&](const approval_request&) -> awaitable<approval> {
        if (is_approver) co_await join_carelessly(time, resets);
        co_return approval{true};
    };
    model->call({is_approver ? shell_call("first", "work") : call("first", "join"), shell_call("later", "work")});
    auto running = begin();
    REQUIRE(model->request_count() == 1);
    running.cancel();
    settle();
    REQUIRE(running.was_cancelled());
    play("Go on.");
    CHECK(jobs->jobs.empty());
    CHECK((is_approver ? failed_with("first", "not_started") : result("first") == "joined"));
    CHECK(failed_with("later", "not_started"));
}

TEST_CASE_FIXTURE(agent_rig, "a tool or an approver may cancel its own run without having waited") {
    asio::cancellation_signal stop;
    const auto give_up = [&](tool_context&, const json::object&) -> awaitable<tool_result> {
        stop.emit(asio::cancellation_type::terminal);
        co_return tool_result{};
    };
    options.tools.push_back({.spec = {"give_up"}, .run = give_up});
    options.approver = [&](const approval_request&) -> awaitable<approval> {
        stop.emit(asio::cancellation_type::terminal);
        co_return approval{true};
    };
    SUBCASE("a tool") {
        model->call({call("g", "give_up")});
    }
    SUBCASE("an approver") {
        model->call({shell_call("s", "work")});
    }
    std::exception_ptr outcome;
    const auto on_done = [&](const std::exception_ptr& failure, const run_result&) { outcome = failure; };
    worker().async_run("Go.", asio::bind_cancellation_slot(stop.slot(), on_done));
    CHECK_NOTHROW(settle());
    CHECK(is_cancellation(outcome));
    CHECK(model->request_count() == 1);
    CHECK(jobs->jobs.empty());
}

TEST_CASE_FIXTURE(stoppable_agent, "a stopped turn is stored as such, and only a message goes on from it") {
    model->call({shell_call("s", "slow"), shell_call("t", "never")});
    const auto running = begin();
    worker().send("Queued.");
    CHECK(worker().stop_turn() == std::vector<std::string>{"Queued."});
    CHECK(finish(running).stopped);
    CHECK(jobs->jobs.at(0)->stopped);
    CHECK(summary().stopped);

    restart(close_mode::cancel);
    CHECK(summary().stopped);
    CHECK_FALSE(summary().unfinished);
    CHECK_FALSE(play("").stopped);
    CHECK(model->request_count() == 0);
    play("Something else.");
    CHECK(events("user_stopped").size() == 1);
    CHECK(user_texts().size() == 3);
    CHECK(failed_with("s", "interrupted"));
    CHECK(failed_with("t", "not_started"));
    CHECK_FALSE(summary().stopped);
}

TEST_CASE_FIXTURE(stoppable_agent, "a stop between runs stops nothing") {
    play();
    CHECK(worker().stop_turn().empty());
    CHECK_FALSE(play("More.").stopped);
    CHECK(user_texts() == std::vector<std::string>{"Do the task.", "More."});
}

TEST_CASE_FIXTURE(stoppable_agent, "a call at its question is not_started after a stop, and interrupted otherwise") {
    never_answer();
    model->call({shell_call("s", "work")});
    const auto running = begin();
    REQUIRE(asked);
    bool stops = true;
    SUBCASE("stopped") {
        worker().stop_turn();
    }
    SUBCASE("abandoned") {
        stops = false;
    }
    // The close comes before the stop has taken effect, as after Ctrl-C.
    restart(close_mode::cancel);
    CHECK(running.done());
    CHECK(summary().unfinished == !stops);
    play("Go on.");
    CHECK(failed_with("s", stops ? "not_started" : "interrupted"));
    CHECK(jobs->jobs.empty());
}

TEST_CASE_FIXTURE(stoppable_agent,
                  "after a stop, a job's own end wakes the model, and one that went with it does not") {
    model->call({job_call("j", "work")});
    const auto running = begin();
    until_requests(2);
    worker().stop_turn();
    finish(running);
    CHECK_FALSE(jobs->jobs[0]->stopped);
    bool ends_by_itself = false;
    SUBCASE("cancelled by the close") {}
    SUBCASE("completed") {
        ends_by_itself = true;
        jobs->jobs[0]->finish();
        settle();
    }
    restart(close_mode::cancel);
    play("");
    CHECK(model->request_count() == (ends_by_itself ? 1 : 0));
    play("Well?");
    REQUIRE(events().size() == 1);
    CHECK(events()[0].at("status") == (ends_by_itself ? "completed" : "cancelled"));
}

TEST_CASE_FIXTURE(agent_rig, "a cancelled job's event and record say who cancelled it") {
    model->call({job_call("a", "work"), job_call("b", "work"), job_call("c", "work"), job_call("d", "work"),
                 call("cancel", "cancel_background_job", {{"job_id", "bg_0001"}})});
    begin();
    until_requests(2);
    CHECK(result_json("cancel").at("cancelled_by") == "model");
    run(worker().jobs().async_cancel(jobs->jobs[1]->record.id()));
    jobs->jobs[2]->finish();
    settle();
    restart(close_mode::cancel);
    play("");

    std::map<std::string, json::value> told;
    for (auto& event : events()) told[event.at("handle").as_string().c_str()] = event["cancelled_by"];
    CHECK(told == std::map<std::string, json::value>{{"bg_0002", "user"}, {"bg_0003", {}}, {"bg_0004", "shutdown"}});
    const std::vector<std::optional<canceller>> stored{canceller::model, canceller::user, {}, canceller::shutdown};
    for (std::size_t i = 0; i < stored.size(); ++i) {
        CHECK(records().load(jobs->jobs[i]->record.id()).value().end.value().cancelled_by == stored[i]);
    }
}

}  // namespace
}  // namespace whilst::test
