#include "store/records/output_log.hpp"

#include "store/base/files.hpp"
#include "test/support/scratch.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <doctest/doctest.h>

#include <random>

namespace whilst::test {
namespace {

struct log_on_disk {
    explicit log_on_disk(std::uint64_t cap) : log(cap, [this] { return open(); }) {}

    std::shared_ptr<store::file> open() const {
        return store::native_file_system()->open(folder.path() / "log", store::open_mode::create);
    }

    job_end summary() {
        job_end end;
        log.summarise(end, {.file = "the.log"}, {});
        return end;
    }

    scratch folder;
    store::output_log log;
};

TEST_CASE("short output touches no file") {
    log_on_disk kept(1 << 20);
    kept.log.append("hello\n");
    CHECK(kept.summary().content == "hello\n");
    CHECK_FALSE(kept.folder.has("log"));
}

TEST_CASE("output at the result limit is whole, and one byte more is cut and on disk") {
    log_on_disk kept(1 << 20);
    kept.log.append(std::string(text::result_limit, 'x'));
    CHECK(kept.summary().content == std::string(text::result_limit, 'x'));
    kept.log.append("y");
    CHECK(contains(kept.summary().content, "the.log"));
    CHECK(kept.folder.read("log").size() == text::result_limit + 1);
}

TEST_CASE("however output arrives, the log keeps to its cap and every slice is true") {
    std::mt19937 chance(7);
    for (const std::uint64_t cap : {1024, 5000, 100'000}) {
        log_on_disk kept(cap);
        kept.log.spill();
        std::string all;
        while (all.size() < 400'000) {
            std::string piece(chance() % (chance() % 8 == 0 ? 70'000 : 300), ' ');
            for (char& c : piece) c = static_cast<char>('a' + chance() % 26);
            kept.log.append(piece);
            all += piece;
            REQUIRE(kept.folder.read("log").size() <= cap);
            const std::uint64_t offset = chance() % (all.size() + 1);
            const auto slice = kept.log.read(offset, 500);
            REQUIRE(slice.offset >= offset);
            REQUIRE(slice.bytes == all.substr(slice.offset, slice.bytes.size()));
            REQUIRE((!slice.bytes.empty() || offset == all.size()));
        }
        const job_end end = kept.summary();
        CHECK(end.output_bytes == all.size());
        for (const std::string& text : {end.content, kept.folder.read("log")}) {
            CHECK(text.starts_with(all.substr(0, 100)));
            CHECK(text.ends_with(all.substr(all.size() - 100)));
        }
        const auto after_gap = store::read_log(*kept.open(), end.gap, all.size(), end.gap.at, all.size());
        CHECK(after_gap.bytes == all.substr(end.gap.at + end.gap.dropped));
    }
}

TEST_CASE("with no disk, the result still has the end of the output") {
    store::output_log log(1 << 20, []() -> std::shared_ptr<store::file> { throw error("storage_error", "full"); });
    for (int i = 0; i < 100; ++i) log.append(std::string(1000, 'x'));
    log.append("LAST");
    job_end end;
    log.summarise(end, {.file = "the.log"}, {});
    CHECK(end.content.ends_with("xLAST"));
    CHECK(end.output_bytes == 100'004);
}

}  // namespace
}  // namespace whilst::test
