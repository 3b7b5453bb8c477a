#include "store/records/job_store.hpp"
#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"
#include "test/support/manual_executor.hpp"
#include "test/support/scratch.hpp"

#include <whilst/supervisor.hpp>

#include <boost/asio/post.hpp>
#include <doctest/doctest.h>

#include <algorithm>
#include <array>

namespace whilst::test {
namespace {

using std::chrono::seconds;

struct supervised : loop {
    ~supervised() { run(jobs.async_close(close_mode::cancel)); }

    job_record submit(job_spec spec = {.command = "work"}) { return run(jobs.async_submit(std::move(spec))); }
    job_status stored_status(const job_record& job) const { return records.load(job.id()).value().status(); }

    scratch folder;
    std::shared_ptr<manual_executor> runner = std::make_shared<manual_executor>(executor());
    std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>(executor());
    storage place = storage{folder.path(), folder.path() / "state"}.resolved();
    store::job_store records = place.jobs();
    std::vector<job_record> ends;
    supervisor jobs{executor(),
                    {.storage = place,
                     .limits = {.max_jobs = 2, .job_timeout = seconds(1000)},
                     .executor = runner,
                     .clock = time,
                     .on_end = [this](const job_record& job) { ends.push_back(job); }}};
};

TEST_CASE_FIXTURE(supervised, "a job is on disk as running, then ends once") {
    const job_record job = submit();
    CHECK(job.handle == "bg_0001");
    CHECK(stored_status(job) == job_status::running);
    const auto waiter = start(jobs.async_wait(job.id()));
    CHECK_FALSE(waiter.done());

    runner->jobs[0]->finish("built");
    CHECK(finish(waiter).end->content == "built");
    CHECK(ends.size() == 1);
    CHECK(stored_status(job) == job_status::completed);
    CHECK(run(jobs.async_read(job.id(), 2, 100)).bytes == "ilt");
    CHECK(jobs.running().empty());
    CHECK(error_from([&] { run(jobs.async_cancel(job.id())); }).code() == "background_job_state");
}

TEST_CASE_FIXTURE(supervised, "capacity counts jobs that are submitted together, and is freed by an end") {
    std::vector<pending<job_record>> submissions(3);
    for (auto& one : submissions) one = start(jobs.async_submit({.command = "work"}));
    CHECK(finish(submissions[2]).queued);
    CHECK(runner->jobs.size() == 2);
    runner->jobs[0]->finish();
    until([&] { return runner->jobs.size() == 3; });
}

TEST_CASE_FIXTURE(supervised, "an executor that cannot start leaves no record and takes no room") {
    runner->refuses = true;
    for (int i = 0; i < 3; ++i) CHECK(error_from([&] { submit(); }).code() == "background_execution_error");
    CHECK(std::filesystem::is_empty(records.records_folder()));
    CHECK(ends.empty());
}

TEST_CASE_FIXTURE(supervised, "an executor that throws later fails the job") {
    const job_record job = submit();
    runner->jobs[0]->crash();
    const job_end end = run(jobs.async_wait(job.id())).end.value();
    CHECK(end.status == job_status::failed);
    CHECK(end.error_code == "background_execution_error");
    CHECK(end.content == "the node went away");
}

TEST_CASE_FIXTURE(supervised, "a job that cannot be recorded does not start") {
    folder.write(records.records_folder(), "a file is in the way");
    CHECK(error_from([&] { submit(); }).code() == "background_storage_error");
    CHECK(runner->jobs.empty());
}

TEST_CASE("completion, cancel and timeout give one end in every order, however close together") {
    std::array order{job_status::completed, job_status::timed_out, job_status::cancelled};
    // The number of handlers that run between one and the next. The largest lets each take full effect.
    for (const int gap : {0, 1, 2, 3, 5, 8, 1000}) {
        do {
            supervised rig;
            const job_record job = rig.submit({.command = "work", .timeout = seconds(5)});
            rig.settle();
            for (const job_status cause : order) {
                if (cause == job_status::completed) rig.runner->jobs[0]->finish();
                if (cause == job_status::timed_out) rig.time->advance(seconds(5));
                if (cause == job_status::cancelled) rig.jobs.async_cancel(job.id(), [](auto&&...) {});
                rig.context.restart();
                for (int step = 0; step < gap; ++step) rig.context.poll_one();
            }
            rig.settle();
            REQUIRE(rig.ends.size() == 1);
            CHECK(rig.ends[0].status() == rig.stored_status(job));
            if (gap == 1000) CHECK(rig.ends[0].status() == order[0]);
        } while (std::ranges::next_permutation(order).found);
    }
}

TEST_CASE_FIXTURE(supervised, "a job has the default deadline, and a service has none") {
    const job_record job = submit();
    const job_record service = submit({.command = "serve", .service = true});
    settle();
    time->advance(seconds(1000));
    settle();
    CHECK(stored_status(job) == job_status::timed_out);
    CHECK(runner->jobs[0]->stopped);
    CHECK(stored_status(service) == job_status::running);
}

TEST_CASE_FIXTURE(supervised, "a promoted command is the same work, with a job's deadline from its start") {
    const auto command = start(jobs.async_run({.command = "slow"}, {true, seconds(30)}));
    CHECK_FALSE(folder.has("state"));
    time->advance(seconds(30));
    const job_record job = finish(command);
    CHECK(job.handle == "bg_0001");
    CHECK(runner->jobs.size() == 1);
    time->advance(seconds(90));
    settle();
    CHECK(stored_status(job) == job_status::running);
    time->advance(seconds(880));
    settle();
    CHECK(stored_status(job) == job_status::timed_out);
}

TEST_CASE_FIXTURE(supervised, "at capacity a command stays in the foreground") {
    submit();
    submit();
    const auto command = start(jobs.async_run({.command = "slow"}, {true, seconds(30)}));
    time->advance(seconds(30));
    settle();
    CHECK_FALSE(command.done());
    CHECK_FALSE(jobs.promote());
    runner->jobs[2]->finish("in place");
    CHECK(finish(command).handle.empty());
    CHECK(ends.empty());
}

TEST_CASE_FIXTURE(supervised, "cancelling a foreground command stops it; cancelling a wait stops nothing") {
    const job_record job = submit();
    auto waiter = start(jobs.async_wait(job.id()));
    auto command = start(jobs.async_run({.command = "slow"}, {}));
    waiter.cancel();
    command.cancel();
    settle();
    CHECK(waiter.was_cancelled());
    CHECK(command.was_cancelled());
    CHECK_FALSE(runner->jobs[0]->stopped);
    CHECK(runner->jobs[1]->stopped);
}

TEST_CASE_FIXTURE(supervised,
                  "a foreground command that is cancelled as its promotion falls due does not become a job") {
    auto command = start(jobs.async_run({.command = "slow"}, {true, seconds(30)}));
    asio::post(executor(), [&] {
        time->advance(seconds(30));
        command.cancel();
    });
    CHECK_THROWS(finish(command));
    CHECK(command.was_cancelled());
    CHECK(runner->jobs[0]->stopped);
    CHECK(ends.empty());
}

TEST_CASE_FIXTURE(supervised, "close cancels and records, twice over, and leaves the context without work") {
    const job_record job = submit();
    int closed = 0;
    for (int i = 0; i < 2; ++i) jobs.async_close(close_mode::cancel, [&](auto failure) { closed += failure ? 0 : 1; });
    context.restart();
    context.run();
    CHECK(closed == 2);
    CHECK(runner->closes == 1);
    CHECK(stored_status(job) == job_status::cancelled);
    CHECK(records.load(job.id()).value().end.value().cancelled_by == canceller::shutdown);
    CHECK(error_from([&] { submit(); }).code() == "background_closed");
}

TEST_CASE_FIXTURE(supervised, "work that cannot outlive its owner is cancelled even on detach") {
    const job_record job = submit();
    run(jobs.async_close(close_mode::detach));
    CHECK(stored_status(job) == job_status::cancelled);
}

TEST_CASE_FIXTURE(supervised, "the first to cancel a job is named in its end and its record") {
    const job_record job = submit();
    jobs.async_cancel_as(canceller::model, job.id(), [](auto&&...) {});
    jobs.async_cancel(job.id(), [](auto&&...) {});
    until([&] { return !ends.empty(); });
    CHECK(ends[0].end.value().cancelled_by == canceller::model);
    CHECK(records.load(job.id()).value().end.value().cancelled_by == canceller::model);

    submit();
    run(jobs.async_cancel_all());
    CHECK(ends.at(1).end.value().cancelled_by == canceller::user);

    submit();
    time->advance(seconds(1000));
    settle();
    CHECK(ends.at(2).status() == job_status::timed_out);
    CHECK_FALSE(ends.at(2).end.value().cancelled_by);
}

TEST_CASE("a close at any moment of a promotion leaves one cancelled command or job") {
    for (int steps = 0; steps < 40; ++steps) {
        CAPTURE(steps);
        supervised rig;
        const auto command = rig.start(rig.jobs.async_run({.command = "slow"}, {true, seconds(30)}));
        rig.time->advance(seconds(30));
        rig.context.restart();
        for (int step = 0; step < steps; ++step) rig.context.poll_one();
        rig.run(rig.jobs.async_close(close_mode::keep_jobs));
        const job_record outcome = rig.finish(command);
        REQUIRE(rig.ends.size() == (outcome.handle.empty() ? 0 : 1));
        CHECK((outcome.handle.empty() ? outcome : rig.ends[0]).status() == job_status::cancelled);
        CHECK(rig.runner->jobs[0]->stopped);
    }
}

}  // namespace
}  // namespace whilst::test
