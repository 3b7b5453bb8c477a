#include "test/support/agent_rig.hpp"

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// One slot, which the job `first` holds.
struct one_slot_rig : agent_rig {
    one_slot_rig() {
        options.limits.max_jobs = 1;
        first = submit();
    }

    job_record submit() { return run(worker().jobs().async_submit({.command = "work"})); }
    job_end end_of(const job_record& job) { return run(worker().jobs().async_wait(job.id())).end.value(); }

    job_record first;
};

TEST_CASE_FIXTURE(one_slot_rig, "queued work in this process says that it never started") {
    const job_record second = submit();
    SUBCASE("when it is cancelled") {
        run(worker().jobs().async_cancel(second.id()));
    }
    SUBCASE("when it fails to start") {
        jobs->refuses = true;
        jobs->jobs.at(0)->finish();
    }
    CHECK(end_of(second).never_started);
    CHECK(contains(end_of(second).content, "never started"));
}

TEST_CASE_FIXTURE(one_slot_rig, "work that started from the queue does not say that it never did") {
    const job_record second = submit();
    jobs->jobs.at(0)->finish();
    until([&] { return jobs->jobs.size() == 2; });
    CHECK_FALSE(run(worker().jobs().async_cancel(second.id())).end.value().never_started);
}

awaitable<std::string> work_for_ever(job_output& /*output*/) {
    co_await real_clock()->sleep(std::chrono::hours(1));
    co_return "";
}

TEST_CASE_FIXTURE(agent_rig, "paused work that waits for a slot again does not say that it never started") {
    play();
    job_spec spec = coroutine_job("work", work_for_ever);
    spec.conversation_id = worker().conversation_id();
    job_spec resumable = spec;
    resumable.work = std::make_shared<job_work>(job_work{work_for_ever, true});
    const job_record paused = run(worker().jobs().async_submit(resumable));
    restart(close_mode::keep_jobs);

    supervisor next(executor(), {.storage = options.storage, .limits = {.max_jobs = 1}});
    run(next.async_submit(spec));
    run(next.async_adopt({paused}));
    CHECK(next.find(paused.id()).value().status() == job_status::queued);
    CHECK_FALSE(run(next.async_cancel(paused.id())).end.value().never_started);
    run(next.async_close());
}

}  // namespace
}  // namespace whilst::test
