#include "store/conversations/conversation_log.hpp"

#include "store/base/files.hpp"
#include "test/support/faulty_file_system.hpp"
#include "test/support/loop.hpp"
#include "test/support/scratch.hpp"

#include <whilst/job.hpp>

#include <doctest/doctest.h>

#include <algorithm>

namespace whilst::test {
namespace {

constexpr const char* logged_id = "00000000-0000-4000-8000-000000000001";
constexpr const char* logged_name = "/state/project/conversations/00000000-0000-4000-8000-000000000001.jsonl";

/// Writes numbered entries, and remembers which of them the log has promised to keep.
struct log_writer {
    explicit log_writer(const faulty_file_system::pointer& files) : log(files, "/state/project", logged_id) {}

    void read(const store::conversation_log::entry_handler& on_entry) {
        while (log.read_more(on_entry)) {
        }
    }

    error take_over(const store::conversation_log::entry_handler& on_entry) {
        return error_from([&] {
            log.lock();
            read(on_entry);
        });
    }

    /// A log that is not there is begun afresh.
    bool resume() {
        const auto note = [&](const json::object& entry) { written.push_back(entry.at("n").as_int64()); };
        const error failure = take_over(note);
        const bool usable = failure.code().empty() || failure.code() == "conversation_not_found";
        REQUIRE_MESSAGE((usable || failure.code() == "storage_error"), std::string(failure.what()));
        return usable;
    }

    void append(std::int64_t first, std::int64_t count) {
        std::vector<json::object> entries;
        for (auto n = first; n < first + count; ++n) {
            entries.push_back({{"n", n}, {"text", std::string(static_cast<std::size_t>(150 + n * 37 % 200), 'x')}});
        }
        if (!succeeds([&] { log.append(entries); })) return;
        for (auto n = first; n < first + count; ++n) written.push_back(n);
    }

    void sync() {
        if (succeeds([&] { log.sync(); })) promised = written;
    }

    void check_kept_by(const faulty_file_system::pointer& files) const {
        log_writer next(files);
        REQUIRE(next.resume());
        CHECK(std::ranges::adjacent_find(next.written, std::greater_equal{}) == next.written.end());
        CHECK(std::ranges::includes(next.written, promised));
    }

    static bool succeeds(const std::function<void()>& step) {
        const error failure = error_from(step);
        if (!failure.code().empty()) CHECK(failure.code() == "storage_error");
        return failure.code().empty();
    }

    store::conversation_log log;
    std::vector<std::int64_t> written;
    std::vector<std::int64_t> promised;
};

faulty_file_system::pointer disk_with_log(const std::optional<std::string>& bytes) {
    if (!bytes) return std::make_shared<faulty_file_system>(std::vector<store::path>{"/state"});
    auto files = std::make_shared<faulty_file_system>(std::vector{store::path(logged_name).parent_path()});
    files->put(logged_name, *bytes);
    return files;
}

std::string sound_log(std::int64_t entries) {
    const auto files = disk_with_log({});
    log_writer(files).append(0, entries);
    return files->peek(logged_name).value();
}

std::string in_format_1(std::string log) {
    return log.replace(log.find('3'), 1, "1");
}

std::string log_with_hole() {
    return sound_log(9).replace(400, 624, 624, '\0');
}

TEST_CASE("a conversation log keeps what it promised, whatever operation fails") {
    std::optional<std::string> before;
    SUBCASE("new") {}
    SUBCASE("with a torn end") {
        before = sound_log(3).substr(0, 600);
    }
    SUBCASE("with a hole") {
        before = log_with_hole();
    }
    SUBCASE("in format 1") {
        before = in_format_1(sound_log(3));
    }
    for_every_fault(*disk_with_log(before), [](const auto& files, const fault_plan& plan) {
        log_writer writer(files);
        if (!writer.resume()) return;
        for (const std::int64_t first : {100, 110}) {
            writer.append(first, 5);
            writer.append(first + 5, 1);
            writer.sync();
        }
        if (!files->has_struck()) CHECK(writer.promised.back() == 115);
        for (unsigned i = 0; i < 4; ++i) {
            writer.check_kept_by(files->after_power_cut(i * (static_cast<unsigned>(plan.at) + 1)));
        }

        // The next writer builds on what it reads, synced or not.
        const auto later = files->after_kill();
        log_writer next(later);
        REQUIRE(next.resume());
        CHECK(std::ranges::includes(next.written, writer.written));
        next.append(200, 1);
        next.sync();
        CHECK(next.promised.back() == 200);
        next.check_kept_by(later->after_power_cut());
    });
}

TEST_CASE("a conversation log that is cut at any byte keeps its whole lines, and can be added to") {
    const std::string whole = sound_log(3);
    for (std::size_t size = 0; size <= whole.size(); ++size) {
        CAPTURE(size);
        const std::string cut = whole.substr(0, size);
        // A power cut can also leave the file its length, without its bytes.
        const auto files = disk_with_log(size % 2 == 0 ? cut : cut + std::string(whole.size() - size, '\0'));
        log_writer writer(files);
        REQUIRE(writer.resume());
        CHECK(std::ssize(writer.written) == std::max<std::ptrdiff_t>(std::ranges::count(cut, '\n') - 1, 0));
        writer.append(100, 1);
        writer.sync();
        CHECK(writer.promised.back() == 100);
        writer.check_kept_by(files->after_power_cut());
    }
}

TEST_CASE("lines beyond a hole are copied before they are dropped") {
    const std::string before = log_with_hole();
    const std::string beyond = before.substr(1024);
    for_every_fault(*disk_with_log(before), [&](const auto& files, const fault_plan&) {
        log_writer writer(files);
        if (writer.resume()) writer.append(100, 5);
        for (unsigned seed = 0; seed < 8; ++seed) {
            const auto next = files->after_power_cut(seed);
            CHECK((next->peek(logged_name).value().ends_with(beyond) ||
                   next->peek(logged_name + std::string(".torn")).value_or("").ends_with(beyond)));
            writer.check_kept_by(next);
        }
    });
}

TEST_CASE("a power cut cannot splice dropped lines into those that replace them") {
    const auto files = disk_with_log(log_with_hole());
    log_writer writer(files);
    REQUIRE(writer.resume());
    writer.append(100, 5);
    for (unsigned seed = 0; seed < 500; ++seed) writer.check_kept_by(files->after_power_cut(seed));
}

TEST_CASE("a damaged, foreign or newer conversation log is named and left as it is") {
    using namespace std::string_literals;
    const std::string sound = sound_log(3);
    const std::vector<std::array<std::string, 3>> cases{
        {sound + "{\"n\":\n{\"n\":4}\n", "damaged_file", "line 5"},
        {sound + "[]\n", "damaged_file", "line 5"},
        {sound + std::string(100'000, '[') + "\n", "damaged_file", "line 5"},
        {std::string(sound).replace(100, 1, 1, '\0'), "damaged_file", "line 2"},
        {sound.substr(sound.find('\n') + 1), "damaged_file", "line 1"},
        {"my notes", "damaged_file", "line 1"},
        {"\0\0\0 ftypisom"s, "damaged_file", "line 1"},
        {"{\0\"\0f\0o\0r\0m\0a\0t\0\"\0:\0001\0}\0\n\0"s, "damaged_file", "line 1"},
        {"{\"format\":1,\"type\":\"recipe\"}\n", "damaged_file", "line 1"},
        {"{\"format\":4,\"type\":\"conversation\"}\n{\"n\":", "newer_format", "format 4"},
    };
    for (const auto& one : cases) {
        INFO(one[0].substr(0, 40), " ", one[2]);
        const auto files = disk_with_log(one[0]);
        log_writer writer(files);
        const error failure = writer.take_over([](const json::object&) {});
        CHECK(failure.code() == one[1]);
        CHECK(contains(failure.what(), logged_name));
        CHECK(contains(failure.what(), one[2]));
        writer.append(100, 1);
        CHECK(files->peek(logged_name) == one[0]);
        writer.log.close();
        CHECK_FALSE(log_writer(files).log.is_held());
    }
}

TEST_CASE("a conversation log has one writer, and any number of readers") {
    const std::string before = sound_log(2) + "{\"n\":";
    const auto files = disk_with_log(before);
    log_writer holder(files);
    REQUIRE(holder.resume());

    log_writer other(files);
    int entries = 0;
    const auto count = [&](const json::object&) { ++entries; };
    const error failure = other.take_over(count);
    CHECK(failure.code() == "conversation_busy");
    CHECK(contains(failure.what(), logged_id));
    other.append(100, 1);
    CHECK(other.log.is_held());
    other.read(count);
    CHECK(entries == 2);
    CHECK(files->peek(logged_name) == before);

    holder.log.close();
    CHECK(log_writer(files).resume());
}

TEST_CASE("a conversation log's first sync covers the folders that it made, and its deletion is noticed") {
    const auto files = std::make_shared<faulty_file_system>();
    log_writer writer(files);
    writer.append(0, 1);
    writer.sync();
    CHECK(writer.promised.size() == 1);
    writer.check_kept_by(files->after_power_cut());

    files->remove(logged_name);
    writer.append(1, 1);
    CHECK(contains(error_from([&] { writer.log.sync(); }).what(), "has been deleted"));
}

TEST_CASE("a conversation log in format 1 is raised to the current format by its first new entry, and not before") {
    const std::string before = in_format_1(sound_log(3));
    const auto files = disk_with_log(before);
    log_writer writer(files);
    REQUIRE(writer.resume());
    CHECK(writer.written.size() == 3);
    CHECK(files->peek(logged_name) == before);
    writer.append(3, 1);
    CHECK(files->peek(logged_name) == sound_log(4));
}

TEST_CASE("a long line is replayed in small pieces, and a replay goes on from where a fault stopped it") {
    const std::string long_line = R"({"n":3,"text":")" + std::string(300'000, 'x') + "\"}\n";
    for_every_fault(*disk_with_log(sound_log(3) + long_line), [](const auto& files, const fault_plan& plan) {
        store::conversation_log log(files, "/state/project", logged_id);
        std::vector<std::int64_t> seen;
        const auto note = [&](const json::object& entry) { seen.push_back(entry.at("n").as_int64()); };
        int pieces = 0;
        const auto replay = [&] {
            while (log.read_more(note)) ++pieces;
        };
        bool is_read = log_writer::succeeds(replay);
        if (!is_read) is_read = log_writer::succeeds(replay);
        if (plan.lasting && !is_read) return;
        CHECK(seen == std::vector<std::int64_t>{0, 1, 2, 3});
        CHECK(pieces > 3);
    });
}

TEST_CASE("a conversation log's last entry is given alone only if it is whole") {
    const auto last_of = [](const std::string& bytes) { return log_writer(disk_with_log(bytes)).log.last_entry(); };
    const std::string sound = sound_log(3);
    CHECK(last_of(sound).value().at("n") == 2);
    CHECK_FALSE(last_of(sound + R"({"n":3})"));
    CHECK_FALSE(last_of(sound + "{\n"));
    CHECK_FALSE(last_of(sound + R"({"text":")" + std::string(100'000, 'x') + "\"}\n"));
    CHECK_FALSE(last_of("{\"format\":4,\"type\":\"conversation\"}\n{\"n\":1}\n"));
    CHECK_FALSE(last_of(""));
}

}  // namespace
}  // namespace whilst::test
