#include "store/state/memory_store.hpp"
#include "store/state/task_store.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("a task goes from pending to completed, after its blockers and by its owner") {
    store::task_graph graph;
    graph.create("build", "", {});
    CHECK(graph.create("ship", "", {"task_1", "task_1"}).blocked_by.size() == 1);
    CHECK(error_from([&] { graph.create("itself", "", {"task_3"}); }).code() == "task_not_found");
    CHECK(error_from([&] { graph.create(" ", "", {}); }).code() == "invalid_arguments");
    CHECK(error_from([&] { graph.claim("task_2", "a"); }).code() == "task_blocked");
    CHECK(error_from([&] { graph.complete("task_1", "a"); }).code() == "task_invalid_state");
    graph.claim("task_1", "a");
    CHECK(error_from([&] { graph.claim("task_1", "b"); }).code() == "task_invalid_state");
    CHECK(error_from([&] { graph.complete("task_1", "b"); }).code() == "task_invalid_state");
    graph.complete("task_1", "a");
    CHECK(graph.claim("task_2", "b").owner == "b");
}

TEST_CASE("a full graph forgets a completed task, never an open one") {
    store::task_graph graph;
    graph.create("first", "", {});
    while (graph.tasks.size() < store::task_graph::most_tasks) graph.create("more", "", {"task_1"});
    CHECK(error_from([&] { graph.create("extra", "", {}); }).code() == "task_capacity");
    graph.claim("task_1", "a");
    graph.complete("task_1", "a");
    CHECK(graph.create("extra", "", {"task_1"}).id == "task_501");
    CHECK(graph.tasks.size() == store::task_graph::most_tasks);
    CHECK(graph.claim("task_501", "a").blocked_by.empty());
    CHECK(graph.claim("task_2", "a").blocked_by.empty());
}

TEST_CASE("one change to the tasks shuts out another") {
    const scratch state;
    const store::task_store tasks(store::native_file_system(), state.path() / "new");
    CHECK(tasks.try_change([&](store::task_graph& graph) {
        graph.create("kept", "", {});
        CHECK_FALSE(tasks.try_change([](store::task_graph& other) { other.create("lost", "", {}); }));
    }));
    REQUIRE(tasks.load().tasks.size() == 1);
    CHECK(tasks.load().find("task_1").subject == "kept");
}

TEST_CASE("damaged and newer tasks and memories are named and left intact") {
    const scratch state;
    const store::task_store tasks(store::native_file_system(), state.path());
    const store::memory_store memories(store::native_file_system(), state.path());
    for (const std::string content : {R"({"format":2})", "{", R"({"format":1,"last":1,"tasks":[{"id":"task_1",
             "subject":"s","description":"","status":"pending","blocked_by":["task_1"]}]})"}) {
        state.write("tasks.json", content);
        state.write("memory/a.json", content);
        CHECK(contains(error_from([&] { (void)tasks.try_change([](auto&) {}); }).what(), "tasks.json"));
        CHECK(contains(error_from([&] { (void)memories.try_save({"a", "d", "b"}); }).what(), "a.json"));
        CHECK(state.read("tasks.json") == content);
        CHECK(state.read("memory/a.json") == content);
    }
}

TEST_CASE("memories are replaced, removed and bounded, and stay in their folder") {
    const scratch state;
    const store::memory_store memories(store::native_file_system(), state.path());
    for (const char* name : {"", "..", "../x", "/x", "a\nb", ".lock"}) {
        CHECK(error_from([&] { (void)memories.try_save({name, "d", "b"}); }).code() == "invalid_arguments");
    }
    CHECK(memories.try_save({"v1.2 ports", "d", "old"}));
    for (std::size_t i = 1; i < store::memory_store::most_memories; ++i) {
        state.write("memory/" + std::to_string(i) + ".json");
    }
    CHECK(error_from([&] { (void)memories.try_save({"extra", "d", "b"}); }).code() == "memory_capacity");
    CHECK(memories.try_save({"v1.2 ports", "d", "new"}));
    CHECK(memories.load("v1.2 ports").value().body == "new");
    CHECK(memories.try_save({"v1.2 ports", "", ""}));
    CHECK_FALSE(memories.load("v1.2 ports"));
}

}  // namespace
}  // namespace whilst::test
