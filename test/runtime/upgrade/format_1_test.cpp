#include "test/support/format_1.hpp"

#include "store/base/files.hpp"
#include "store/base/ids.hpp"
#include "store/upgrade/old_entries.hpp"
#include "test/support/faulty_file_system.hpp"
#include "test/support/loop.hpp"
#include "test/support/manual_clock.hpp"
#include "test/support/scratch.hpp"

#include <whilst/supervisor.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

/// A job whose end format 1 stored in the workspace, and which its conversation knows only as running.
struct unimported_job : loop {
    unimported_job() {
        job_record ended = known;
        ended.end = job_end{.exit_code = 0, .content = "true result"};
        start_disk->put(old_record, format_1_text(ended));
        place.files = start_disk;
        start_disk->make_folder(place.resolved().state_folder());
        start_disk->put(place.resolved().state_folder() / "handles.json", R"({"format":1,"last":1})");
        place = place.resolved();
    }

    /// Gives a supervisor on `files` to `use`, lets time pass, and closes it.
    void supervise(const faulty_file_system::pointer& files, const std::function<void(supervisor&)>& use) {
        place.files = files;
        const auto time = std::make_shared<manual_clock>(executor());
        const auto pass_time = [&] {
            for (int second = 0; second < 5; ++second) {
                time->advance(std::chrono::seconds(1));
                settle();
            }
        };
        supervisor jobs(executor(), {.storage = place, .clock = time, .on_end = [&](const auto& job) { told = job; }});
        told.reset();
        use(jobs);
        pass_time();
        const auto closing = start(jobs.async_close());
        pass_time();
        REQUIRE(closing.done());
    }

    void adopt(const faulty_file_system::pointer& files) {
        supervise(files, [&](supervisor& jobs) { run(jobs.async_adopt({known})); });
    }

    scratch folder;
    storage place{folder.path(), folder.path() / "state"};
    job_record known{.spec = {.command = "work", .id = store::random_uuid()},
                     .handle = "bg_0001",
                     .executor = store::upgrade::format_1_executor};
    store::path old_record = folder.path() / ".whilst/jobs" / (known.id() + ".json");
    faulty_file_system::pointer start_disk =
        std::make_shared<faulty_file_system>(std::vector{old_record.parent_path(), place.state_home});
    std::optional<job_record> told;
};

TEST_CASE_FIXTURE(unimported_job, "a fault during the import never makes an ended job interrupted") {
    for_every_fault(*start_disk, [&](const faulty_file_system::pointer& files, const fault_plan& plan) {
        adopt(files);
        if (told || !plan.lasting) CHECK(told.value().end.value().content == "true result");
        adopt(files->after_kill());
        CHECK(told.value().end.value().content == "true result");
    });
}

TEST_CASE_FIXTURE(unimported_job, "only whilst such a job runs is the user told what can cancel it") {
    supervise(start_disk, [&](supervisor& jobs) {
        CHECK(contains(jobs.placement_of(known).facts.at(0).second, "0.1.0"));
        CHECK(jobs.placement_of(run(jobs.async_find(known.id()))).facts.empty());
    });
}

TEST_CASE_FIXTURE(unimported_job, "a record that cannot be read for now is waited for, not guessed at") {
    // Every way of reading it fails, whilst the state folder works.
    class hiding_disk : public faulty_file_system {
    public:
        explicit hiding_disk(const faulty_file_system& disk) : faulty_file_system(disk) {}

        std::unique_ptr<store::file> open(const store::path& name, store::open_mode mode) override {
            if (contains(name.native(), "/.whilst/jobs/")) throw error(errc::storage_error, "cannot open it");
            return faulty_file_system::open(name, mode);
        }
    };
    const auto files = std::make_shared<hiding_disk>(*start_disk);
    adopt(files);
    CHECK_FALSE(told);
    supervise(files, [&](supervisor& jobs) {
        CHECK(error_from([&] { run(jobs.async_recover(known.id())); }).code() == "storage_error");
    });
    adopt(files->after_kill());
    CHECK(told.value().status() == job_status::completed);
}

TEST_CASE_FIXTURE(unimported_job, "a damaged record in the workspace is named in its job's end, and left") {
    start_disk->put(old_record, "{");
    adopt(start_disk);
    CHECK(told.value().status() == job_status::interrupted);
    CHECK(contains(told.value().end.value().content, old_record.native()));
    CHECK(start_disk->peek(old_record) == "{");
}

}  // namespace
}  // namespace whilst::test
