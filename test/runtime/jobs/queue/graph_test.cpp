#include "runtime/jobs/log_expiry.hpp"
#include "test/support/loop.hpp"
#include "test/support/manual_executor.hpp"
#include "test/support/scratch.hpp"

#include <whilst/job_executor.hpp>

#include <doctest/doctest.h>

#include <random>
#include <set>

namespace whilst::test {
namespace {

/// A supervisor whose jobs end by hand, beside a plain account of what the queue should do.
struct graph_rig : loop {
    explicit graph_rig(std::size_t max_jobs) : limit(max_jobs), jobs(executor(), settings()) {}
    graph_rig(const graph_rig&) = delete;
    graph_rig& operator=(const graph_rig&) = delete;
    ~graph_rig() { run(jobs.async_close()); }

    supervisor_options settings() {
        return {.storage = {workspace.path(), state.path()},
                .limits = {.max_jobs = limit},
                .executor = runner,
                .on_end = [this](const job_record& job) { REQUIRE(ends.emplace(job.id(), job.status()).second); }};
    }

    void submit(std::vector<std::string> after) {
        specs.push_back(run(jobs.async_submit({.command = "work", .after = std::move(after)})).spec);
        expected[specs.back().id] = job_status::queued;
    }

    /// Brings the account up to date, and gives the jobs that could start.
    std::vector<std::string> ready_jobs() {
        std::vector<std::string> ready;
        for (const job_spec& spec : specs) {
            if (expected[spec.id] != job_status::queued) continue;
            const auto count = [&](std::set<job_status> wanted) {
                return std::ranges::count_if(spec.after, [&](const auto& id) { return wanted.contains(expected[id]); });
            };
            if (count({job_status::failed, job_status::cancelled, job_status::skipped}) > 0) {
                expected[spec.id] = job_status::skipped;
            } else if (count({job_status::completed}) == std::ssize(spec.after)) {
                ready.push_back(spec.id);
            }
        }
        return ready;
    }

    std::size_t count_of(job_status status) const {
        return static_cast<std::size_t>(std::ranges::count(expected, status, &decltype(expected)::value_type::second));
    }

    /// Waits until all has started and ended that should, and checks that nothing else has.
    void settle_queue() {
        const auto ready = ready_jobs();
        const std::size_t due = seen + std::min(ready.size(), limit - count_of(job_status::running));
        const std::size_t ended = specs.size() - count_of(job_status::running) - count_of(job_status::queued);
        until([&] { return runner->jobs.size() >= due && ends.size() >= ended; });
        settle();
        REQUIRE(runner->jobs.size() == due);
        for (; seen < due; ++seen) {
            const std::string& id = runner->jobs[seen]->record.id();
            REQUIRE(std::ranges::count(ready, id) == 1);
            REQUIRE(std::exchange(expected[id], job_status::running) == job_status::queued);
        }
        for (const auto& [id, status] : ends) REQUIRE(expected.at(id) == status);
    }

    void end_one(std::mt19937& chance) {
        const job_spec& picked = specs[chance() % specs.size()];
        const auto started =
            std::ranges::find(runner->jobs, picked.id, [](const auto& one) { return one->record.id(); });
        job_status& status = expected[picked.id];
        if (chance() % 10 == 0 && (status == job_status::queued || status == job_status::running)) {
            run(jobs.async_cancel(picked.id));
            status = job_status::cancelled;
        } else if (status == job_status::running) {
            status = chance() % 6 == 0 ? job_status::failed : job_status::completed;
            (*started)->finish("", status == job_status::failed ? 1 : 0);
        }
    }

    std::size_t limit;
    scratch workspace;
    scratch state;
    std::shared_ptr<manual_executor> runner = std::make_shared<manual_executor>(executor());
    std::map<std::string, job_status> ends;
    supervisor jobs;
    std::vector<job_spec> specs;
    std::map<std::string, job_status> expected;
    std::size_t seen = 0;
};

TEST_CASE("in random graphs a job starts at most once, after its dependencies and within the limit, and has one end") {
    for (unsigned seed = 1; seed <= 25; ++seed) {
        CAPTURE(seed);
        std::mt19937 chance(seed);
        graph_rig rig(1 + chance() % 3);
        constexpr std::size_t size = 14;
        while (rig.ends.size() < size) {
            if (rig.specs.empty() || (rig.specs.size() < size && chance() % 3 != 0)) {
                std::vector<std::string> after(rig.specs.empty() ? 0 : chance() % 3);
                for (std::string& id : after) id = rig.specs[chance() % rig.specs.size()].id;
                rig.submit(std::move(after));
            } else {
                rig.end_one(chance);
            }
            rig.settle_queue();
        }
    }
}

TEST_CASE("jobs that lack only a slot start in their order, even if some between are cancelled") {
    graph_rig rig(1);
    for (int i = 0; i < 6; ++i) rig.submit({});
    for (const std::size_t gone : {1, 3}) rig.run(rig.jobs.async_cancel(rig.specs[gone].id));
    for (std::size_t turn = 0; const std::size_t next : {0, 2, 4, 5}) {
        rig.until([&] { return rig.runner->jobs.size() > turn; });
        CHECK(rig.runner->jobs[turn]->record.id() == rig.specs[next].id);
        rig.runner->jobs[turn++]->finish();
    }
}

TEST_CASE("pruning keeps the record that a queued job waits on") {
    graph_rig rig(2);
    rig.submit({});
    rig.submit({});
    rig.submit({rig.specs[0].id, rig.specs[1].id});
    rig.runner->jobs[0]->finish();
    rig.until([&] { return !rig.ends.empty(); });
    const storage place{rig.workspace.path(), rig.state.path()};
    CHECK(rig.run(prune_jobs(place, {.budget = {.max_age = {}}, .records_too = true})).records == 0);
}

awaitable<std::string> work_until_cancelled(std::shared_ptr<condition> never, job_output& output) {
    output.write("begun\n");
    co_await never->wait();
    co_return "";
}

TEST_CASE("a coroutine is a job that another process can read and cancel") {
    graph_rig rig(1);
    const auto never = std::make_shared<condition>(rig.executor());
    const job_record job =
        rig.run(rig.jobs.async_submit(coroutine_job("wait", std::bind_front(work_until_cancelled, never))));
    supervisor other(rig.executor(), {.storage = {rig.workspace.path(), rig.state.path()}});
    CHECK(rig.run(other.async_read(job.id(), 0, 100)).bytes == "begun\n");
    CHECK(rig.run(other.async_cancel(job.id())).end.value().cancelled_by == canceller::user);
    rig.run(other.async_close());
    CHECK(never.use_count() == 1);
}

}  // namespace
}  // namespace whilst::test
