#include "support/loop.hpp"
#include "support/scratch.hpp"

#include <whilst/store/handle_counter.hpp>
#include <whilst/store/ids.hpp>
#include <whilst/store/job_store.hpp>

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

    store::job_claim create() {
        auto claim = jobs.try_claim(record.id()).value();
        jobs.create(claim, record);
        return claim;
    }

    error load_after(const std::function<void(json::object&)>& change) const {
        json::object stored = to_json(ended(job_status::completed));
        change(stored);
        folder.write(jobs.record_path(record.id()), json::serialize(stored));
        return error_from([&] { jobs.load(record.id()); });
    }

    scratch folder;
    store::job_store jobs{store::native_file_system(), folder.path()};
    job_record record{{.command = "make", .id = store::random_uuid()}, "bg_0007", 1};
};

TEST_CASE_FIXTURE(stored_job, "a record comes back as it was stored, private and ignored by git") {
    create();
    CHECK(to_json(jobs.load(record.id()).value()) == to_json(record));
    CHECK(folder.read(".whilst/.gitignore") == "*\n");
    CHECK(fs::status(folder.path() / ".whilst").permissions() == fs::perms::owner_all);
    CHECK_FALSE(jobs.load(store::random_uuid()));
}

TEST_CASE_FIXTURE(stored_job, "the first terminal write wins") {
    const auto claim = create();
    CHECK(jobs.finish(claim, ended(job_status::cancelled)).status() == job_status::cancelled);
    CHECK(jobs.finish(claim, ended(job_status::completed)).status() == job_status::cancelled);
    CHECK(jobs.load(record.id())->status() == job_status::cancelled);
}

TEST_CASE_FIXTURE(stored_job, "a job is interrupted only once nobody holds its claim") {
    auto claim = create();
    claim.log->write(0, "so far");
    CHECK(jobs.settle(record).status() == job_status::running);
    claim = {};
    const job_record settled = jobs.settle(record);
    CHECK(settled.status() == job_status::interrupted);
    CHECK(settled.end->content == "so far");
    CHECK(jobs.settle(record).end->ended_at == settled.end->ended_at);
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
        [](auto& stored) { stored.erase("format"); }};
    for (const auto& flaw : flaws) {
        const error refusal = load_after(flaw);
        CHECK(refusal.code() == "damaged_file");
        CHECK(contains(refusal.what(), record.id()));
    }
}

TEST_CASE_FIXTURE(stored_job, "a record from a newer whilst is never written over") {
    const auto claim = create();
    CHECK(load_after([](auto& stored) { stored["format"] = 2; }).code() == "newer_format");
    const std::string before = folder.read(jobs.record_path(record.id()));
    CHECK(error_from([&] { jobs.finish(claim, ended(job_status::failed)); }).code() == "newer_format");
    CHECK(folder.read(jobs.record_path(record.id())) == before);
}

TEST_CASE_FIXTURE(stored_job, "a true end replaces a damaged record, which is kept") {
    const auto claim = create();
    folder.write(jobs.record_path(record.id()), "{oops");
    jobs.finish(claim, ended(job_status::completed));
    CHECK(jobs.load(record.id())->status() == job_status::completed);
    CHECK(folder.read(jobs.record_path(record.id()).native() + ".damaged") == "{oops");
}

TEST_CASE("no link leads out of the state folder") {
    for (const std::string link : {".whilst", ".whilst/jobs", ".whilst/logs"}) {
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
