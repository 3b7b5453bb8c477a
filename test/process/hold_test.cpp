#include "executors/process/burst.hpp"
#include "executors/process/keeper_execution.hpp"
#include "executors/process/launcher_client.hpp"
#include "process_rig.hpp"

#include <whilst/store/ids.hpp>
#include <whilst/store/job_store.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// One keeper, given its orders by hand, so that a hold can last as long as the test needs.
struct hold_rig : process_rig {
    void start_held(duration hold) {
        work = std::make_unique<keeper_execution>(executor(), run(launcher.launch()), keeper_execution::callbacks{});
        const json::object order{{"type", "start"},
                                 {"job", to_json(job)},
                                 {"is_filter", false},
                                 {"workspace", workspace.path().native()},
                                 {"state_folder", state.path().native()},
                                 {"max_log_bytes", 1 << 20},
                                 {"stall_after_ms", 45'000},
                                 {"secrets", json::array()},
                                 {"in_burst", true},
                                 {"hold_ms", hold.count()}};
        run(work->open(keeper::encode(order)));
        starts.begin();
    }

    job_status stored_status() const {
        return store::job_store(store::native_file_system(), workspace.path()).load(job.id()).value().status();
    }

    job_record job{.spec = {.command = "echo >>runs; " + gate(), .id = store::random_uuid()}, .handle = "bg_0001"};
    launcher_client launcher{executor(), {}, {"PATH=/usr/bin:/bin"}};
    burst starts{executor()};
    std::unique_ptr<keeper_execution> work;
};

TEST_CASE_FIXTURE(hold_rig, "a held job has its record and its process, and runs when it is told to") {
    start_held(std::chrono::hours(1));
    CHECK(stored_status() == job_status::running);
    // The launcher, its stand-in, the keeper, and the process that has yet to load bash.
    CHECK(descendants_running("whilst-keeper").size() == 4);
    work->count_as_held(starts);
    const auto ending = start(work->wait({}));
    run(starts.catch_up());
    CHECK_FALSE(ending.done());
    workspace.write("go");
    CHECK(finish(ending).status == job_status::completed);
    CHECK(workspace.read("runs") == "\n");
}

TEST_CASE_FIXTURE(hold_rig, "a held job runs although its agent has gone") {
    start_held(duration(50));
    work.reset();
    workspace.write("go");
    until([&] { return stored_status() == job_status::completed; });
    CHECK(workspace.read("runs") == "\n");
}

TEST_CASE_FIXTURE(hold_rig, "a held job that is cancelled, or loses its keeper, never runs") {
    start_held(std::chrono::hours(1));
    SUBCASE("cancelled") {
        CHECK(run(worker().jobs().async_cancel(job.id())).status() == job_status::cancelled);
    }
    SUBCASE("its keeper and launcher are killed") {
        const pid_t keeper = parent_of(descendants().back());
        const pid_t its_launcher = parent_of(keeper);
        kill_descendant(its_launcher);
        until([&] { return parent_of(keeper) != its_launcher; });
        kill_descendant(keeper);
        CHECK(end_of(job).status == job_status::interrupted);
    }
    work.reset();
    run(launcher.close(false));
    until([] { return descendants().empty(); });
    CHECK_FALSE(workspace.has("runs"));
}

TEST_CASE_FIXTURE(loop, "a burst ends each hold once, and catches up when every held job has begun") {
    burst starts(executor());
    CHECK(starts.hold() == duration{});
    int ended = 0;
    starts.begin();
    auto first = starts.add_held([&] { ++ended; });
    const auto caught_up = start(starts.catch_up());
    CHECK(ended == 1);
    starts.begin();
    CHECK(starts.hold() == duration{});

    // This one was still starting when the others were let go.
    auto second = starts.add_held([&] { ++ended; });
    starts.end();
    CHECK(ended == 2);
    first.reset();
    settle();
    CHECK_FALSE(caught_up.done());
    second.reset();
    finish(caught_up);
}

TEST_CASE_FIXTURE(process_rig, "no later call overtakes the jobs of a burst") {
    constexpr std::size_t count = 30;
    std::vector<tool_call> calls;
    for (std::size_t i = 0; i < count; ++i) {
        calls.push_back(job_call("j" + std::to_string(i), "exec sleep 300", {{"service", true}}));
    }
    // Until it loads bash, a held job's process is a copy of its keeper.
    std::size_t loaded = 0;
    const auto count_loaded = [&](tool_context&, const json::object&) -> awaitable<tool_result> {
        loaded = descendants().size() - descendants_running("whilst-keeper").size();
        co_return tool_result{};
    };
    options.tools.push_back({.spec = {"look", "Looks."}, .effect = effect::reads, .run = count_loaded});
    SUBCASE("in the same reply") {
        calls.push_back(call("l", "look", {}));
        model->call(calls);
    }
    SUBCASE("in the next") {
        model->call(calls);
        model->call({call("l", "look", {})});
    }
    play();
    CHECK(loaded >= count);
}

}  // namespace
}  // namespace whilst::test
