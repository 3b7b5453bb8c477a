#include "store/records/job_store.hpp"
#include "test/runtime/jobs/remote_executor.hpp"
#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"
#include "test/support/scratch.hpp"

#include <whilst/supervisor.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A job on a remote executor, which a first supervisor has started and left running.
struct left_job : loop {
    left_job() {
        job = run(jobs->async_submit({.command = "work"}));
        restart(close_mode::keep_jobs);
    }
    left_job(const left_job&) = delete;
    left_job& operator=(const left_job&) = delete;
    ~left_job() { close(close_mode::cancel); }

    void pass(int seconds) {
        for (int i = 0; i < seconds; ++i) {
            time->advance(std::chrono::seconds(1));
            settle();
        }
    }

    void close(close_mode mode) {
        const auto closing = start(jobs->async_close(mode));
        pass(20);
        CHECK(closing.done());
    }

    void restart(close_mode mode = close_mode::cancel) {
        close(mode);
        jobs.emplace(executor(), options);
    }

    void adopt() { REQUIRE(start(jobs->async_adopt({job})).done()); }
    remote_executor::job& remote() const { return cluster->jobs.at(job.id()); }
    job_status stored_status() const { return place.jobs().load(job.id()).value().status(); }

    job_status listed_status() { return run(jobs->async_find(job.id())).status(); }

    scratch folder;
    storage place = storage{folder.path(), folder.path() / "state"}.resolved();
    std::shared_ptr<remote_executor> cluster = std::make_shared<remote_executor>(executor(), place.jobs());
    std::shared_ptr<manual_clock> time = std::make_shared<manual_clock>(executor());
    std::vector<job_record> ends;
    std::vector<job_notice> notices;
    std::vector<std::string> problems;
    supervisor_options options{
        .storage = place,
        .executor = cluster,
        .clock = time,
        .on_end = [this](const job_record& ended) { ends.push_back(ended); },
        .on_notice = [this](const job_record&, const job_notice& notice) { notices.push_back(notice); },
        .on_problem = [this](std::string_view problem) { problems.emplace_back(problem); }};
    std::optional<supervisor> jobs{std::in_place, executor(), options};
    job_record job;
};

TEST_CASE_FIXTURE(left_job, "an adopted job is attached to as its owner, outlives a close, and ends once") {
    CHECK(job.executor == "remote");
    adopt();
    adopt();
    CHECK(remote().attachments == std::vector{true});
    CHECK(jobs->running().size() == 1);
    restart();
    CHECK(remote().stops.empty());

    adopt();
    cluster->finish(remote());
    pass(5);
    REQUIRE(ends.size() == 1);
    CHECK(ends[0].status() == job_status::completed);
}

TEST_CASE_FIXTURE(left_job, "a job that ended unwatched has its end by the time that it is adopted") {
    cluster->finish(remote());
    adopt();
    CHECK(ends.at(0).status() == job_status::completed);
    CHECK(remote().attachments.empty());
}

TEST_CASE_FIXTURE(left_job, "a job that its executor finds gone is stored as interrupted, with its output") {
    place.jobs().open_log(job.id())->write(0, "so far");
    cluster->jobs.clear();
    SUBCASE("by a supervisor") {
        adopt();
        CHECK(ends.at(0).status() == job_status::interrupted);
    }
    SUBCASE("by a look") {
        CHECK(listed_status() == job_status::interrupted);
    }
    const job_end end = place.jobs().load(job.id()).value().end.value();
    CHECK(end.status == job_status::interrupted);
    CHECK(end.content == "so far");
}

TEST_CASE_FIXTURE(left_job, "a job is interrupted only once nobody holds its claim") {
    cluster->jobs.clear();
    auto claim = place.jobs().try_claim(job.id());
    CHECK(listed_status() == job_status::running);
    adopt();
    pass(3);
    CHECK(ends.empty());
    claim.reset();
    pass(1);
    CHECK(ends.at(0).status() == job_status::interrupted);
}

TEST_CASE_FIXTURE(left_job, "an attach that throws holds up neither an adoption nor a cancel, and is tried again") {
    cluster->attach_throws = true;
    adopt();
    pass(5);
    CHECK(problems == std::vector<std::string>{"bg_0001 cannot be reached: the node refuses us"});
    SUBCASE("the job ends meanwhile") {
        cluster->finish(remote());
        pass(1);
        CHECK(ends.at(0).status() == job_status::completed);
    }
    SUBCASE("a cancel fails, and takes effect once it can") {
        CHECK(error_from([&] { run(jobs->async_cancel(job.id())); }).code() == "background_job_state");
        cluster->attach_throws = false;
        pass(1);
        CHECK(ends.at(0).end.value().cancelled_by == canceller::user);
    }
    SUBCASE("a close leaves it") {
        restart();
        CHECK(stored_status() == job_status::running);
    }
}

TEST_CASE_FIXTURE(left_job, "a job whose state is hidden is never interrupted, and its owner is told in the end") {
    SUBCASE("the probe says so") {
        cluster->is_hidden = true;
    }
    SUBCASE("the probe throws") {
        cluster->probe_throws = true;
    }
    CHECK(listed_status() == job_status::running);
    adopt();
    pass(9);
    CHECK(notices.empty());
    pass(60);
    CHECK(notices.at(0).what == job_notice::kind::unreachable);
    CHECK(contains(notices.at(0).text, "the cluster is"));
    CHECK(ends.empty());
    CHECK(stored_status() == job_status::running);

    cluster->is_hidden = cluster->probe_throws = false;
    cluster->finish(remote());
    pass(1);
    CHECK(ends.at(0).status() == job_status::completed);
}

TEST_CASE_FIXTURE(left_job, "a job of an executor that is not here is left alone") {
    options.executor = nullptr;
    SUBCASE("as it is known") {}
    SUBCASE("as only its stored record says") {
        job.executor = "process";
    }
    restart();
    CHECK(listed_status() == job_status::running);
    adopt();
    CHECK(notices.at(0).what == job_notice::kind::left_alone);
    CHECK(jobs->running().empty());
    CHECK(contains(error_from([&] { run(jobs->async_cancel(job.id())); }).what(), "\"remote\""));
    CHECK(ends.empty());
    CHECK(stored_status() == job_status::running);

    cluster->finish(remote());
    adopt();
    CHECK(ends.at(0).status() == job_status::completed);
}

TEST_CASE_FIXTURE(left_job, "a job that is read and then adopted is told to its owner once") {
    CHECK(run(jobs->async_read(job.id(), 0, 100)).bytes == "live");
    CHECK(jobs->running().empty());
    const auto visitor = start(jobs->async_wait(job.id()));
    adopt();
    CHECK(remote().attachments == std::vector{false, true});
    cluster->finish(remote());
    CHECK(finish(visitor).status() == job_status::completed);
    pass(1);
    CHECK(ends.size() == 1);
}

TEST_CASE_FIXTURE(left_job, "a visitor that closes just as the job ends does not stop what the job left running") {
    run(jobs->async_read(job.id(), 0, 100));
    jobs->async_close(close_mode::cancel, [](auto&&...) {});
    cluster->finish(remote());
    settle();
    CHECK(remote().stops.empty());
}

TEST_CASE_FIXTURE(left_job, "lost contact leads to a probe, and to whatever that finds") {
    adopt();
    remote_executor::lose_contact(remote());
    settle();
    CHECK(remote().attachments.size() == 2);
    CHECK(ends.empty());

    cluster->is_hidden = true;
    remote_executor::lose_contact(remote());
    pass(3);
    cluster->is_hidden = false;
    SUBCASE("it has ended") {
        cluster->finish(remote());
        pass(1);
        CHECK(ends.at(0).status() == job_status::completed);
    }
    SUBCASE("it has gone") {
        cluster->jobs.clear();
        pass(1);
        CHECK(ends.at(0).status() == job_status::interrupted);
    }
    CHECK(ends.size() == 1);
}

TEST_CASE_FIXTURE(left_job, "a stop that was lost with the contact is sent again") {
    adopt();
    cluster->ignores_stops = true;
    const auto cancelling = start(jobs->async_cancel_as(canceller::model, job.id()));
    cluster->ignores_stops = false;
    remote_executor::lose_contact(remote());
    CHECK(finish(cancelling).end.value().cancelled_by == canceller::model);
    CHECK(remote().stops == std::vector{canceller::model, canceller::model});
}

TEST_CASE_FIXTURE(left_job, "a foreground command that loses contact is interrupted, and is not run again") {
    cluster->jobs.clear();
    const auto command = start(jobs->async_run({.command = "work"}, {}));
    remote_executor::lose_contact(cluster->jobs.begin()->second);
    CHECK(finish(command).status() == job_status::interrupted);
    CHECK(cluster->jobs.size() == 1);
}

TEST_CASE("a close at any moment of a promotion finishes, even if contact is then lost for good") {
    for (int steps = 0; steps < 30; ++steps) {
        CAPTURE(steps);
        left_job rig;
        rig.cluster->jobs.clear();
        rig.cluster->ignores_stops = rig.cluster->is_hidden = true;
        const auto command = rig.start(rig.jobs->async_run({.command = "work"}, {.may_promote = true}));
        REQUIRE(rig.jobs->promote());
        rig.context.restart();
        for (int step = 0; step < steps; ++step) rig.context.poll_one();
        const auto closing = rig.start(rig.jobs->async_close());
        remote_executor::lose_contact(rig.cluster->jobs.begin()->second);
        rig.pass(20);
        REQUIRE(closing.done());
    }
}

TEST_CASE_FIXTURE(left_job, "a job runs on the executor that it names, and is found there by type") {
    options.executor = nullptr;
    options.executors["gpu"] = cluster;
    restart();
    CHECK(error_from([&] { run(jobs->async_submit({.command = "work", .on = "cpu"})); }).code() == "invalid_arguments");
    CHECK(run(jobs->async_submit({.command = "work", .on = "gpu"})).executor == "remote");
    adopt();
    CHECK(jobs->running().size() == 2);
}

}  // namespace
}  // namespace whilst::test
