#include "store/state/task_store.hpp"
#include "test/support/agent_rig.hpp"

#include <boost/json.hpp>
#include <doctest/doctest.h>

#include <algorithm>

namespace whilst::test {
namespace {

tool_call one_todo(std::string id, std::string_view status) {
    json::array todos;
    todos.emplace_back(json::object{{"content", "write it"}, {"status", status}});
    return call(std::move(id), "todo_write", {{"todos", todos}});
}

TEST_CASE_FIXTURE(agent_rig, "open todos are repeated after three rounds, and completed ones are not") {
    const auto reminders_after = [&](int rounds) {
        for (int i = 0; i < rounds; ++i) model->call({call("", "list_tasks")});
        play();
        return std::ranges::count_if(user_texts(), [](const auto& text) { return contains(text, "write it"); });
    };
    model->call({one_todo("open", "pending")});
    CHECK(reminders_after(2) == 0);
    CHECK(contains(result("open"), "[pending] write it"));
    CHECK(reminders_after(1) == 1);
    model->call({one_todo("done", "completed")});
    CHECK(reminders_after(5) == 1);
}

TEST_CASE_FIXTURE(agent_rig, "a claim waits for the lock without blocking the loop, and then loses to its holder") {
    const store::task_store tasks(options.storage.files, options.storage.resolved().state_folder());
    REQUIRE(tasks.try_change([](store::task_graph& graph) { graph.create("contested", "", {}); }));
    model->call({call("claim", "claim_task", {{"task_id", "task_1"}}),
                 call("complete", "complete_task", {{"task_id", "task_1"}})});
    pending<run_result> running;
    REQUIRE(tasks.try_change([&](store::task_graph& graph) {
        running = begin();
        until_requests(1);
        CHECK_FALSE(running.done());
        graph.claim("task_1", "another");
    }));
    time->advance(std::chrono::seconds(1));
    finish(running);
    CHECK(failed_with("claim", "task_invalid_state"));
    CHECK(failed_with("complete", "task_invalid_state"));
    CHECK(tasks.load().find("task_1").owner == "another");
}

TEST_CASE_FIXTURE(agent_rig, "a long list of tasks stays JSON, and says how many it leaves out") {
    const store::task_store tasks(options.storage.files, options.storage.resolved().state_folder());
    REQUIRE(tasks.try_change([](store::task_graph& graph) {
        for (int i = 0; i < 200; ++i) graph.create(std::string(400, '"'), "", {});
    }));
    model->call({call("list", "list_tasks")});
    play();
    CHECK(result("list").size() <= 30'000);
    const auto reply = result_json("list");
    CHECK(reply.at("tasks").as_array().size() + reply.at("omitted").to_number<std::size_t>() == 200);
}

}  // namespace
}  // namespace whilst::test
