#include "support/scratch.hpp"

#include <whilst/store/ids.hpp>
#include <whilst/store/job_store.hpp>

#include <doctest/doctest.h>

#include <fstream>

namespace whilst::test {
namespace {

/// One job that is running on a real disk, and another that is to get its record's file.
struct two_jobs {
    two_jobs() { jobs.create(claim, first); }

    void end_first() {
        first.end = job_end{.exit_code = 0};
        jobs.finish(claim, first, &spent);
        jobs.sync();
    }

    void end_second() {
        const store::job_claim second_claim = jobs.try_claim(second.id()).value();
        jobs.create(second_claim, second);
        second.end = job_end{.exit_code = 0, .content = "short"};
        jobs.finish(second_claim, second, &spent);
        spent = {};
        CHECK(jobs.load(first.id()).value().status() == job_status::completed);
        CHECK(jobs.load(second.id()).value().end.value().content == "short");
        CHECK(file_count() == 2);
    }

    std::size_t file_count() const { return store::native_file_system()->list(jobs.records_folder()).size(); }

    scratch folder;
    store::job_store jobs{store::native_file_system(), folder.path()};
    job_record first{.spec = {.command = std::string(9000, 'x'), .id = store::random_uuid()}, .handle = "bg_0001"};
    job_record second{.spec = {.command = "short", .id = store::random_uuid()}, .handle = "bg_0002"};
    store::job_claim claim = jobs.try_claim(first.id()).value();
    store::spent_file spent;
};

TEST_CASE_FIXTURE(two_jobs, "the file of a replaced record becomes the next job's") {
    // A mode that no new file has, since a freed inode's number could also come back.
    const auto marked = std::filesystem::perms::owner_all;
    permissions(jobs.record_path(first.id()), marked);
    end_first();
    end_second();
    CHECK(status(jobs.record_path(second.id())).permissions() == marked);
}

TEST_CASE_FIXTURE(two_jobs, "a replaced record that somebody can still read is not written over") {
    const store::path name = jobs.record_path(first.id());
    const std::string running = folder.read(name);
    std::ifstream reader;
    SUBCASE("it is open") {
        reader.open(name);
    }
    SUBCASE("a backup has linked to it") {
        create_hard_link(name, folder.path() / "backup");
    }
    end_first();
    end_second();
    if (!reader.is_open()) reader.open(folder.path() / "backup");
    CHECK(std::string(std::istreambuf_iterator<char>(reader), {}) == running);
}

TEST_CASE_FIXTURE(two_jobs, "a spent file may be pruned, and is removed if it is not reused") {
    end_first();
    REQUIRE(file_count() == 2);
    SUBCASE("pruned") {
        std::filesystem::remove(jobs.record_path(first.id()).native() + ".tmp");
        end_second();
    }
    SUBCASE("not reused") {
        spent = {};
        CHECK(file_count() == 1);
    }
}

}  // namespace
}  // namespace whilst::test
