#include "store/records/job_store.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/records/handle_counter.hpp"
#include "store/records/job_index.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <boost/json.hpp>
#include <doctest/doctest.h>

namespace whilst::test {
namespace {

namespace fs = std::filesystem;

struct stored_job {
    job_record ended(job_status status) const {
        job_record copy = record;
        copy.end = job_end{.status = status, .content = "output", .ended_at = 2};
        return copy;
    }

    store::job_claim create() const {
        auto claim = jobs.try_claim(record.id()).value();
        jobs.create(claim, record);
        return claim;
    }

    job_record finish(const store::job_claim& claim, job_status status) const {
        return jobs.update(claim, ended(status), store::durability::synced);
    }

    error load_after(const std::function<void(json::object&)>& change) const {
        json::object stored = to_json(ended(job_status::completed));
        change(stored);
        folder.write(jobs.record_path(record.id()), json::serialize(stored));
        return error_from([&] { jobs.load(record.id()); });
    }

    scratch folder;
    store::job_store jobs{store::native_file_system(), folder.path() / "state"};
    job_record record{.spec = {.command = "make", .id = store::random_uuid()},
                      .handle = "bg_0007",
                      .started_at = 1,
                      .executor = "process"};
};

TEST_CASE_FIXTURE(stored_job, "a record comes back as it was stored, and is private") {
    SUBCASE("a shell job") {
        record.spec.bash = {.interactive = true, .notify_on = {"ready"}, .notify_limit = 3};
    }
    SUBCASE("queued work of another kind") {
        record.spec.kind = "task";
        record.spec.arguments["depth"] = 2;
        record.spec.label = "Review";
        record.spec.on = "gpu";
        record.spec.name = "review";
        record.spec.after = {store::random_uuid()};
        record.spec.wake = wake_on::failure;
        record.locator["node"] = "n7";
        record.queued = true;
    }
    create();
    record.log_path = jobs.log_path(record.id());
    CHECK(to_json(jobs.load(record.id()).value()) == to_json(record));
    CHECK(fs::status(folder.path() / "state").permissions() == fs::perms::owner_all);
    CHECK_FALSE(jobs.load(store::random_uuid()));
}

TEST_CASE_FIXTURE(stored_job, "a record names who cancelled its job") {
    job_record cancelled = ended(job_status::cancelled);
    cancelled.end.value().cancelled_by = canceller::model;
    jobs.update(create(), cancelled, store::durability::lazy);
    CHECK(contains(folder.read(jobs.record_path(record.id())), R"("cancelled_by":"model")"));
    CHECK(jobs.load(record.id()).value().end.value().cancelled_by == canceller::model);
}

TEST_CASE_FIXTURE(stored_job, "the first terminal write wins") {
    const auto claim = create();
    CHECK(finish(claim, job_status::cancelled).status() == job_status::cancelled);
    CHECK(finish(claim, job_status::completed).status() == job_status::cancelled);
    CHECK(jobs.load(record.id())->status() == job_status::cancelled);
}

TEST_CASE_FIXTURE(stored_job, "a job has one claim at a time, and looking for it makes nothing") {
    CHECK_FALSE(jobs.is_claimed(record.id()));
    CHECK_FALSE(folder.has("state"));
    auto claim = create();
    CHECK(jobs.is_claimed(record.id()));
    CHECK_FALSE(jobs.try_claim(record.id()));
    claim = {};
    CHECK_FALSE(jobs.is_claimed(record.id()));
}

TEST_CASE_FIXTURE(stored_job, "a record with lost sectors is missing if it is older than the boot, and else damaged") {
    record.spec.command = std::string(2000, 'x');
    create();
    const fs::path name = jobs.record_path(record.id());
    const std::string sound = folder.read(name);
    const auto write_long_ago = [&](const std::string& bytes) {
        const auto epoch = std::chrono::file_clock::from_sys(std::chrono::system_clock::time_point());
        fs::last_write_time(folder.write(name, bytes), epoch);
    };
    for (const std::string& left : {std::string(), std::string(sound.size(), '\0'), sound.substr(0, 1024),
                                    std::string(sound).replace(512, 512, 512, '\0')}) {
        folder.write(name, left);
        CHECK(error_from([&] { jobs.load(record.id()); }).code() == "damaged_file");
        write_long_ago(left);
        CHECK_FALSE(jobs.load(record.id()));
    }
    write_long_ago(sound.substr(0, 1000));
    CHECK(error_from([&] { jobs.load(record.id()); }).code() == "damaged_file");
}

TEST_CASE_FIXTURE(stored_job, "a record that cannot be made takes an empty log with it, but not a command's output") {
    fs::create_directories(jobs.records_folder());
    std::string output;
    SUBCASE("a new job") {}
    SUBCASE("a promotion") {
        output = "so far";
    }
    fs::create_symlink(folder.path() / "elsewhere", store::draft_of(jobs.record_path(record.id())));
    jobs.open_log(record.id())->write(0, output);
    CHECK(error_from([&] { create(); }).code() == "storage_error");
    CHECK(fs::is_empty(jobs.records_folder()));
    CHECK(folder.has(jobs.log_path(record.id())) == !output.empty());
}

TEST_CASE_FIXTURE(stored_job, "a record that breaks an invariant is refused by name") {
    CHECK(load_after([](auto&) {}).code().empty());
    const std::vector<std::function<void(json::object&)>> flaws{
        [](auto& stored) { stored["status"] = "running"; },
        [](auto& stored) { stored["status"] = "failed"; },
        [](auto& stored) { stored["status"] = "paused"; },
        [](auto& stored) { stored["result"] = nullptr; },
        [](auto& stored) { stored["id"] = store::random_uuid(); },
        [](auto& stored) { stored["handle"] = "../x"; },
        [](auto& stored) { stored["command"] = 5; },
        [](auto& stored) { stored["gap_bytes"] = 5; },
        [](auto& stored) { stored["cancelled_by"] = "fate"; },
        [](auto& stored) { stored["after"] = json::array{"bg_0001"}; },
        [](auto& stored) { stored["locator"] = 5; },
        [](auto& stored) { stored.erase("executor"); },
        [](auto& stored) { stored.erase("format"); }};
    for (const auto& flaw : flaws) {
        const error refusal = load_after(flaw);
        CHECK(refusal.code() == "damaged_file");
        CHECK(contains(refusal.what(), record.id()));
    }
}

TEST_CASE_FIXTURE(stored_job, "a record from a newer whilst is never written over") {
    const auto claim = create();
    CHECK(load_after([](auto& stored) { stored["format"] = 3; }).code() == "newer_format");
    const std::string before = folder.read(jobs.record_path(record.id()));
    CHECK(error_from([&] { finish(claim, job_status::failed); }).code() == "newer_format");
    CHECK(folder.read(jobs.record_path(record.id())) == before);
}

TEST_CASE_FIXTURE(stored_job, "a true end replaces a damaged record, which is kept") {
    const auto claim = create();
    folder.write(jobs.record_path(record.id()), "{oops");
    finish(claim, job_status::completed);
    CHECK(jobs.load(record.id())->status() == job_status::completed);
    CHECK(folder.read(jobs.record_path(record.id()).native() + ".damaged") == "{oops");
}

TEST_CASE("no link leads out of the state folder") {
    for (const std::string link : {"state", "state/jobs", "state/logs"}) {
        stored_job job;
        const scratch outside;
        fs::create_directories((job.folder.path() / link).parent_path());
        fs::create_directory_symlink(outside.path(), job.folder.path() / link);
        CHECK(contains(error_from([&] { job.create(); }).what(), "symbolic link"));
        CHECK(fs::is_empty(outside.path()));
    }
    stored_job job;
    job.create();
    const fs::path name = job.jobs.record_path(job.record.id());
    fs::rename(name, job.folder.path() / "elsewhere");
    fs::create_symlink(job.folder.path() / "elsewhere", name);
    CHECK(contains(error_from([&] { job.jobs.load(job.record.id()); }).what(), "symbolic link"));
    CHECK(error_from([&] { job.jobs.load("../../etc/passwd"); }).code() == "invalid_arguments");
}

TEST_CASE_FIXTURE(stored_job, "handles count up across counters, and past stored jobs if the counter is spoilt") {
    std::string problem;
    const auto counter = [&] {
        return store::handle_counter(store::native_file_system(), folder.path() / "state/one", jobs,
                                     [&](std::string_view told) { problem = told; });
    };
    auto first = counter();
    CHECK(first.try_next() == "bg_0001");
    CHECK(counter().try_next() == "bg_0002");
    CHECK(first.try_next() == "bg_0003");

    create();
    folder.write("state/one/handles.json", "nonsense");
    CHECK(counter().try_next() == "bg_0008");
    CHECK(contains(problem, "handles.json"));
    CHECK(folder.read("state/one/handles.json.damaged") == "nonsense");
}

TEST_CASE_FIXTURE(stored_job, "a lost counter goes on past thousands of jobs that have a row but no record") {
    const auto state = canonical(folder.path()) / "state";
    std::filesystem::create_directories(state);
    const store::job_index index(store::native_file_system(), state);
    for (const std::uint64_t number : {1U, 4096U, 4097U, 8000U, 12000U}) index.write({.number = number});
    CHECK(store::handle_counter(store::native_file_system(), state, jobs, {}).try_next() == "bg_12001");
}

TEST_CASE("ids and handles have one spelling each") {
    CHECK(store::parse_handle("bg_12345") == 12345);
    for (const char* wrong : {"bg_1", "bg_00001", "bg_0001 ", "BG_0001", "bg_-001"})
        CHECK_FALSE(store::parse_handle(wrong));
    CHECK(store::is_uuid(store::derived_uuid("x")));
    CHECK_FALSE(store::is_uuid("0123456789abcdef0123456789abcdef"));
    // Stored conversations depend on this value.
    CHECK(store::derived_uuid("whilst") == "e2971f0e-34d3-5ca7-b7c0-8bd3e0544aae");
}

}  // namespace
}  // namespace whilst::test
