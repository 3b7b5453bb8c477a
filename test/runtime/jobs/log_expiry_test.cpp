#include "runtime/jobs/log_expiry.hpp"

#include "store/base/ids.hpp"
#include "store/records/job_store.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/faulty_file_system.hpp"

#include <whilst/workspace.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::seconds;

struct expiry_rig : agent_rig {
    /// A job of no conversation that ended `age` ago.
    std::string ended_job(duration age, std::size_t log_bytes = 10) {
        job_record job{.spec = {.command = "work", .id = store::random_uuid()},
                       .handle = store::format_handle(++handles),
                       .end = job_end{.output_bytes = log_bytes, .ended_at = unix_time() - age.count()}};
        const auto claim = stored.try_claim(job.id()).value();
        claim.log->write(0, std::string(log_bytes, 'x'));
        stored.update(claim, job, store::durability::lazy);
        backdate(stored.log_path(job.id()), age);
        return job.id();
    }

    static void backdate(const std::filesystem::path& file, duration age) {
        std::filesystem::last_write_time(file, std::filesystem::file_time_type::clock::now() - age);
    }

    prune_report prune(log_budget budget = {}, bool records_too = false) {
        const auto note = [this](std::string_view problem) { problems += problem; };
        return run(prune_jobs(options.storage, {budget, records_too}, note));
    }

    prune_report prune_all() { return prune({.max_age = {}}, true); }
    bool has_log(const std::string& id) const { return exists(stored.log_path(id)); }
    std::filesystem::path state_folder() const { return options.storage.resolved().state_folder(); }

    store::job_store stored = options.storage.resolved().jobs();
    std::uint64_t handles = 100;
    std::string problems;
};

TEST_CASE_FIXTURE(expiry_rig, "logs expire by the age of the job's end, and records stay") {
    const auto old = ended_job(days(15));
    const auto recent = ended_job(days(13));
    const auto quiet = ended_job(hours(1));
    backdate(stored.log_path(quiet), days(30));

    const auto report = prune();
    CHECK(report.logs == 1);
    CHECK(report.log_bytes == 10);
    CHECK_FALSE(has_log(old));
    CHECK(has_log(recent));
    CHECK(has_log(quiet));
    CHECK(record_count() == 3);
    CHECK(prune_all().records == 3);
    CHECK(record_count() == 0);
}

TEST_CASE_FIXTURE(expiry_rig, "over the budget of size, the oldest go until the rest fit") {
    const auto middle = ended_job(hours(2), 100);
    const auto newest = ended_job(hours(1), 100);
    const auto oldest = ended_job(hours(3), 100);
    CHECK(prune({.max_bytes = 300}).logs == 0);
    CHECK(prune({.max_bytes = 200}).logs == 1);
    CHECK_FALSE(has_log(oldest));
    CHECK(has_log(middle));
    CHECK(has_log(newest));
}

TEST_CASE_FIXTURE(expiry_rig, "a job is kept until its conversation is known to have heard of its end") {
    options.wait_for_jobs = false;
    // Long enough for the conversation to be read in several pieces.
    model->call({job_call("j", "work")}, std::string(600'000, 'x'));
    play();
    CHECK(prune_all().running == 1);
    jobs->jobs[0]->finish("out");
    until([&] { return worker().jobs().running().empty(); });
    CHECK(prune_all().undelivered == 1);
    CHECK(run(list_conversations(options.storage, {})).at(0).undelivered_jobs == std::vector<std::string>{"bg_0001"});
    play("And now?");

    const auto conversation = state_folder() / "conversations" / (worker().conversation_id() + ".jsonl");
    const auto sound = state.read(conversation);
    state.write(conversation, sound + "not JSON\n");
    CHECK(prune_all().unreadable == 1);
    CHECK(contains(problems, conversation.native()));
    CHECK(has_log(jobs->jobs[0]->record.id()));

    state.write(conversation, sound);
    CHECK(prune_all().records == 1);
    CHECK_FALSE(has_log(jobs->jobs[0]->record.id()));
}

TEST_CASE_FIXTURE(expiry_rig, "pruning frees the logs though the disk has no room for its own note") {
    options.storage = options.storage.resolved();
    const auto disk = std::make_shared<faulty_file_system>(std::vector{options.storage.state_home});
    options.storage.files = disk;
    const job_record job{.spec = {.id = store::random_uuid()}, .handle = "bg_0001", .end = job_end{}};
    const store::job_store full = options.storage.jobs();
    full.update(full.try_claim(job.id()).value(), job, store::durability::lazy);
    disk->arm({.kind = fault::no_space});
    CHECK(prune_all().logs == 1);
    CHECK_FALSE(disk->peek(full.log_path(job.id())));
}

TEST_CASE_FIXTURE(expiry_rig, "an ended job whose conversation is gone can be pruned") {
    options.wait_for_jobs = false;
    model->call({job_call("ended", "work"), job_call("running", "work")});
    play();
    jobs->jobs[0]->finish("out");
    settle();
    CHECK(prune_all().undelivered == 1);

    std::filesystem::remove_all(state_folder() / "conversations");
    const auto report = prune_all();
    CHECK(report.records == 1);
    CHECK(report.running == 1);
    CHECK_FALSE(has_log(jobs->jobs[0]->record.id()));
    CHECK(problems.empty());
}

TEST_CASE_FIXTURE(expiry_rig, "orphan logs and drafts go unless they are in use, and strange files stay") {
    const auto id = store::random_uuid();
    auto claim = stored.try_claim(id);
    claim.value().log->write(0, "spilled");
    state.write(stored.record_path(id).native() + ".tmp", "{");
    const auto damaged = ended_job(days(20));
    state.write(stored.record_path(damaged), "{");
    state.write(stored.logs_folder() / "notes.txt", "mine");

    auto report = prune_all();
    CHECK(report.logs + report.drafts + report.records == 0);
    claim.reset();
    report = prune_all();
    CHECK(report.logs == 1);
    CHECK(report.drafts == 1);
    CHECK(has_log(damaged));
    CHECK(state.read(stored.record_path(damaged)) == "{");
    CHECK(state.has(stored.logs_folder() / "notes.txt"));
    CHECK(contains(problems, damaged));
    CHECK(contains(problems, "notes.txt"));
}

TEST_CASE_FIXTURE(expiry_rig, "an agent at work has its workspace expire logs, once an hour") {
    const auto first = ended_job(days(15));
    play();
    until([&] { return !state.read(state_folder() / "expiry.stamp").empty(); });
    CHECK_FALSE(has_log(first));

    const auto second = ended_job(days(15));
    time->advance(seconds(60));
    play();
    settle();
    CHECK(has_log(second));

    backdate(state_folder() / "expiry.stamp", hours(2));
    time->advance(seconds(60));
    CHECK(context.poll() == 0);
    play();
    until([&] { return !has_log(second); });
}

TEST_CASE("looking at a lock sees it without taking it") {
    const scratch folder;
    const auto files = store::native_file_system();
    const auto name = canonical(folder.write("file"));
    const auto looker = files->open(name, store::open_mode::read);
    auto holder = files->open(name, store::open_mode::update);
    CHECK_FALSE(looker->is_locked());
    REQUIRE(holder->try_lock());
    CHECK(looker->is_locked());
    holder->unlock();
    CHECK_FALSE(looker->is_locked());
    REQUIRE(holder->try_lock());
    holder.reset();
    CHECK_FALSE(looker->is_locked());
}

}  // namespace
}  // namespace whilst::test
