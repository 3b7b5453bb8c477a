#include "test/support/process_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// Real processes, and a clock that moves by hand, so that nobody's patience runs out until the test says so.
struct frozen_rig : process_rig {
    frozen_rig() { options.clock = time; }

    void freeze(pid_t process) {
        kill_descendant(process, SIGSTOP);
        until([&] { return state_of(process) == 'T'; });
    }

    /// The launcher goes first, or it would wake the keeper.
    pid_t freeze_keeper_of_sleeper() {
        until_sleepers(1);
        const pid_t keeper = parent_of(descendants_running("sleep 300").at(0));
        freeze(parent_of(keeper));
        freeze(keeper);
        return keeper;
    }

    template <typename T>
    T outwait(const pending<T>& waiting) {
        for (int seconds = 0; !waiting.done(); ++seconds) {
            REQUIRE_MESSAGE(seconds < 120, "it hangs");
            time->advance(std::chrono::seconds(1));
            context.restart();
            context.run_for(std::chrono::milliseconds(2));
        }
        return waiting.get();
    }

    /// A child that has been killed takes real time to die.
    void close() {
        const auto closing = start(worker().async_close());
        until([&] {
            time->advance(std::chrono::seconds(1));
            return closing.done();
        });
    }
};

TEST_CASE_FIXTURE(frozen_rig,
                  "a frozen keeper holds up neither a read, a cancel nor a close, and its end is not guessed") {
    const job_record job = submit("sleep 300");
    const pid_t keeper = freeze_keeper_of_sleeper();
    SUBCASE("a read") {
        const auto reading = start(worker().jobs().async_read(job.id(), 0, 100));
        CHECK_FALSE(error_from([&] { outwait(reading); }).code().empty());
    }
    SUBCASE("a cancel") {
        const auto cancelling = start(worker().jobs().async_cancel(job.id()));
        CHECK(error_from([&] { outwait(cancelling); }).code() == "background_job_state");
    }
    SUBCASE("only a close") {}
    close();
    CHECK(sleepers() == 1);
    CHECK(records.load(job.id()).value().status() == job_status::running);
    CHECK(state_of(keeper) == 'T');
}

TEST_CASE_FIXTURE(frozen_rig, "a keeper that thaws acts on the cancel that it was sent") {
    const job_record job = submit("sleep 300");
    const pid_t keeper = freeze_keeper_of_sleeper();
    const auto cancelling = start(worker().jobs().async_cancel(job.id()));
    CHECK(error_from([&] { outwait(cancelling); }).code() == "background_job_state");
    kill_descendant(keeper, SIGCONT);
    until([&] { return records.load(job.id()).value().end.has_value(); });
    CHECK(outwait(start(worker().jobs().async_wait(job.id()))).status() == job_status::cancelled);
    CHECK(sleepers() == 0);
    close();
}

TEST_CASE_FIXTURE(frozen_rig, "a foreground command whose keeper is frozen can be cancelled, and stops on a thaw") {
    auto command = start(worker().jobs().async_run({.command = "sleep 300"}, {}));
    const pid_t keeper = freeze_keeper_of_sleeper();
    command.cancel();
    CHECK_THROWS(outwait(command));
    CHECK(command.was_cancelled());
    kill_descendant(keeper, SIGCONT);
    until_sleepers(0);
    close();
}

TEST_CASE_FIXTURE(frozen_rig, "a frozen launcher is replaced, and runs nothing when it thaws") {
    foreground("true");
    until([] { return waiting_shells().size() == 2; });
    const pid_t launcher = parent_of(parent_of(waiting_shells().front()));
    freeze(launcher);
    // A terminal needs a keeper that is not standing by.
    const job_spec spec{.command = "echo >>runs", .bash = {.interactive = true}};
    const auto submitting = start(worker().jobs().async_submit(spec));
    time->advance(std::chrono::seconds(10));
    until([&] { return time->last_delay < std::chrono::seconds(1); });
    time->advance(time->last_delay);
    CHECK(end_of(finish(submitting)).status == job_status::completed);

    kill_descendant(launcher, SIGCONT);
    close();
    until([] { return descendants().empty(); });
    CHECK(workspace.read("runs") == "\n");
}

}  // namespace
}  // namespace whilst::test
