#include "process/burst.hpp"
#include "process/keeper_execution.hpp"
#include "process/launcher_client.hpp"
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
    }

    job_status stored_status() const {
        return store::job_store(store::native_file_system(), workspace.path()).load(job.id()).value().status();
    }

    job_record job{.spec = {.command = "echo >>runs", .id = store::random_uuid()}, .handle = "bg_0001"};
    launcher_client launcher{executor(), {}, {"PATH=/usr/bin:/bin"}};
    std::unique_ptr<keeper_execution> work;
};

TEST_CASE_FIXTURE(hold_rig, "a held job has its record and its process, and runs when it is told to") {
    start_held(std::chrono::hours(1));
    CHECK(stored_status() == job_status::running);
    // The launcher, its stand-in, the keeper, and the process that has yet to load bash.
    CHECK(descendants_running("whilst-keeper").size() == 4);
    work->hold_ender()();
    CHECK(run(work->wait({})).status == job_status::completed);
    CHECK(workspace.read("runs") == "\n");
}

TEST_CASE_FIXTURE(hold_rig, "a held job runs although its agent has gone") {
    start_held(duration(50));
    const auto end_hold = work->hold_ender();
    work.reset();
    end_hold();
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

TEST_CASE("a burst ends each hold once, and holds no more until the next") {
    burst starts;
    CHECK(starts.hold() == duration{});
    int ended = 0;
    starts.begin();
    starts.add_held([&] { ++ended; });
    starts.stop_holding();
    CHECK(ended == 1);
    starts.begin();
    CHECK(starts.hold() == duration{});

    // This one was still starting when the others were let go.
    starts.add_held([&] { ++ended; });
    CHECK(ended == 2);
    starts.end();
    CHECK(ended == 2);
}

}  // namespace
}  // namespace whilst::test
