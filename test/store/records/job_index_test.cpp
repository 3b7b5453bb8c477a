#include "store/records/job_index.hpp"

#include "test/support/faulty_file_system.hpp"
#include "test/support/scratch.hpp"

#include <whilst/storage.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

TEST_CASE("the index is a ring, in which an old row does not pass for a new one") {
    const scratch folder;
    const store::job_index index(store::native_file_system(), canonical(folder.path()));
    constexpr std::uint64_t turn = store::job_index::most_rows;
    for (const std::uint64_t number : {std::uint64_t{2}, turn, turn + 1}) index.write({.number = number, .name = "n"});
    std::vector<std::uint64_t> present;
    index.each_row(turn + 2, 1, [&](const store::index_row& row) {
        present.push_back(row.number);
        return true;
    });
    CHECK(present == std::vector{turn + 1, turn});

    // A process that began to look before the ring turned takes the first row for a missing one.
    CHECK(index.survey(3, 1) == std::vector<std::uint64_t>{3});
    index.fill_in({.number = 1});
    CHECK(index.id_at(turn + 1).has_value());
}

/// Three blocks and a part of a fourth, on a disk whose power can be cut. The second block lacks a row.
struct filled_index {
    filled_index() {
        for (std::uint64_t number = 1; number <= last; ++number) {
            const std::string name = "Job-" + std::to_string(number);
            if (number != 200)
                index.write({.number = number, .record = store::index_row::holds::workspace_job, .name = name});
        }
        REQUIRE(index.survey(last, 1) == std::vector<std::uint64_t>{200});
    }

    /// How many rows have to be looked at.
    static std::size_t rows_read(const store::job_index& from, const store::job_index::block_filter& skips) {
        std::size_t count = 0;
        from.each_row(
            last, 1, [&](const store::index_row&) { return ++count > 0; }, skips);
        return count;
    }

    static constexpr std::uint64_t last = 3 * 128 + 5;
    scratch folder;
    std::shared_ptr<faulty_file_system> disk = std::make_shared<faulty_file_system>(std::vector{folder.path()});
    store::job_index index{disk, folder.path()};
};

TEST_CASE_FIXTURE(filled_index, "a search passes by the full blocks that cannot have what it seeks") {
    const auto lacks = [](const char* name) {
        return [name](const store::block_summary& block) { return !block.may_have(name); };
    };
    CHECK(rows_read(index, {}) == last - 1);
    CHECK(rows_read(index, lacks("other")) == 127 + 5);
    CHECK(rows_read(index, lacks("job-7")) == 128 + 127 + 5);

    // After a power cut, a handle that no job had used may be given again.
    index.write({.number = 128, .name = "other"});
    CHECK(rows_read(index, lacks("other")) == 128 + 127 + 5);
}

TEST_CASE_FIXTURE(filled_index, "a block that has lost a record is counted afresh") {
    const auto summarised_jobs = [this] {
        std::size_t count = 0;
        rows_read(index, [&](const store::block_summary& block) { return (count += block.workspace_jobs) > 0; });
        return count;
    };
    CHECK(summarised_jobs() == 256);
    index.forget_record(7);
    CHECK(summarised_jobs() == 128);
    index.survey(last, 100);
    CHECK(summarised_jobs() == 255);
}

TEST_CASE_FIXTURE(filled_index, "the rows that a summary vouches for outlast a power cut") {
    disk->sync_folder(folder.path());
    const store::job_index after(disk->after_power_cut(), folder.path());
    CHECK(after.id_at(1).has_value());
    CHECK(after.id_at(std::uint64_t{3} * 128).has_value());
}

}  // namespace
}  // namespace whilst::test
