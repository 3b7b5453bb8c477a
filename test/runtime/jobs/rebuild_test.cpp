#include "runtime/jobs/log_expiry.hpp"
#include "store/records/job_store.hpp"
#include "test/support/agent_rig.hpp"
#include "test/support/faulty_file_system.hpp"

#include <boost/json/serialize.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

class notice_keeper : public observer {
public:
    void on_notice(std::string_view line) override { lines += line; }
    std::string lines;
};

/// A closed conversation that has heard the ends of two jobs.
struct told_ends : agent_rig {
    told_ends() {
        options.observer = notices;
        use(std::make_shared<faulty_file_system>(std::vector{workspace.path(), state.path()}));
        options.storage = options.storage.resolved();
        model->call({job_call("a", "first"), job_call("b", "second")});
        const auto running = begin();
        until_requests(2);
        for (const auto& one : jobs->jobs) one->finish(one->record.spec.command + " is done", 3);
        finish(running);
        restart(close_mode::cancel);
    }

    void use(faulty_file_system::pointer disk) { options.storage.files = files = std::move(disk); }
    const job_record& started(std::size_t which) const { return jobs->jobs.at(which)->record; }
    store::path name_of(std::size_t which) const { return options.storage.jobs().record_path(started(which).id()); }
    std::optional<job_record> stored(std::size_t which) const {
        return options.storage.jobs().load(started(which).id());
    }
    void make_outdated(std::size_t which) const {
        files->put(name_of(which), json::serialize(to_json(started(which))));
    }

    void resume() {
        play("");
        CHECK(model->request_count() == 0);
        restart(close_mode::cancel);
    }

    std::optional<job_record> look(std::size_t which) {
        supervisor visitor(executor(), {.storage = options.storage});
        std::optional<job_record> found;
        error_from([&] { found = run(visitor.async_find(started(which).id())); });
        return found;
    }

    faulty_file_system::pointer files;
    std::shared_ptr<notice_keeper> notices = std::make_shared<notice_keeper>();
};

TEST_CASE_FIXTURE(told_ends, "a resume rebuilds a missing, outdated or blank record as it was") {
    const auto before = files->peek(name_of(0));
    SUBCASE("missing") {
        files->remove(name_of(0));
    }
    SUBCASE("outdated") {
        make_outdated(0);
    }
    SUBCASE("blank after a power cut") {
        files->put(name_of(0), "");
        use(files->after_power_cut());
    }
    resume();
    CHECK(files->peek(name_of(0)) == before);
    CHECK(notices->lines.empty());
}

TEST_CASE_FIXTURE(told_ends, "a damaged record is named and left, and does not keep another from being rebuilt") {
    std::string damage = "{";
    SUBCASE("not JSON") {}
    SUBCASE("blanked since the boot") {
        damage = "";
    }
    files->put(name_of(0), damage);
    files->remove(name_of(1));
    resume();
    CHECK(files->peek(name_of(0)) == damage);
    CHECK(contains(notices->lines, name_of(0).native()));
    CHECK(stored(1).value().end.value().content == "second is done");
}

TEST_CASE_FIXTURE(told_ends, "records that were pruned stay pruned") {
    const prune_options everything{.budget = {.max_age = {}}, .records_too = true};
    REQUIRE(run(prune_jobs(options.storage, everything)).records == 2);
    resume();
    CHECK_FALSE(stored(0));
    CHECK(files->list(options.storage.jobs().logs_folder()).empty());
}

TEST_CASE_FIXTURE(told_ends, "a look at an outdated record finds its end in the conversation, and rebuilds the rest") {
    make_outdated(0);
    files->remove(name_of(1));
    CHECK(look(0).value().end.value().exit_code == 3);
    CHECK(stored(0).value().status() == job_status::failed);
    CHECK(stored(1).value().status() == job_status::failed);
}

TEST_CASE_FIXTURE(told_ends, "whatever operation fails, a job that its conversation saw end is never interrupted") {
    make_outdated(0);
    const auto start = files;
    for_every_fault(*start, [&](const faulty_file_system::pointer& failing, const fault_plan& plan) {
        use(failing);
        CHECK(look(0).value_or(job_record{}).status() != job_status::interrupted);
        for (const auto& next : aftermaths(*failing, plan)) {
            use(next);
            if (const auto job = look(0)) CHECK(job->status() == job_status::failed);
            resume();
            CHECK(stored(0).value().status() == job_status::failed);
        }
    });
}

TEST_CASE_FIXTURE(told_ends,
                  "an outdated record is interrupted if its conversation is gone, but not if that is newer") {
    make_outdated(0);
    const store::path log = options.storage.state_folder() / "conversations" / (options.conversation + ".jsonl");
    files->put(log, "{\"format\":9,\"type\":\"conversation\"}\n");
    CHECK(look(0).value().status() == job_status::running);
    files->remove(log);
    CHECK(look(0).value().status() == job_status::interrupted);
}

}  // namespace
}  // namespace whilst::test
