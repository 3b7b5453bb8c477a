#include "store/records/job_store.hpp"
#include "test/tools/files/file_fixture.hpp"
#include "tools/files/atomic_write.hpp"
#include "tools/files/diff.hpp"

#include <boost/json.hpp>
#include <fmt/format.h>

#include <random>
#include <sstream>

#include <sys/stat.h>

namespace whilst::test {
namespace {

TEST_CASE_FIXTURE(file_fixture, "write_file makes folders, honours the umask and keeps a mode") {
    using std::filesystem::perms;
    const auto usual = ::umask(027);
    CHECK(write("a/b/c", "one") == "Created a/b/c (3 bytes)");
    ::umask(usual);
    const auto file = work.path() / "a/b/c";
    CHECK(status(file).permissions() == perms{0640});

    permissions(file, perms{0775});
    link("alias", "a/b/c");
    CHECK(code(write("alias", "two")).empty());
    CHECK(code(edit("alias", "two", "three")).empty());
    CHECK(is_symlink(work.path() / "alias"));
    CHECK(status(file).permissions() == perms{0775});
    CHECK(context.writes == std::vector<std::string>(3, "a/b/c"));

    permissions(file, perms{0444});
    CHECK(write("a/b/c", "four") == "Error [permission_denied]: a/b/c is read-only");
    CHECK(contains(write("a/b/c/d", "four"), "a/b/c/d: Not a directory"));
    CHECK(work.read("a/b/c") == "three");
}

TEST_CASE_FIXTURE(file_fixture, "of the state, logs can be read and nothing else reached, wherever it lies") {
    SUBCASE("in the workspace") {}
    SUBCASE("outside it") {
        context.place = storage{work.path(), outside.path()}.resolved();
    }
    const auto records = context.place.jobs();
    const auto log = work.write(records.logs_folder() / "a.log", "needle");
    const auto record = work.write(records.records_folder() / "a.json", "needle");
    const auto others_log = work.write(context.place.state_home / "other/logs/a.log", "needle");
    link("alias", record.parent_path());
    std::filesystem::create_symlink(record, records.logs_folder() / "planted.log");

    CHECK(read(log.native()) == "needle");
    CHECK(grep("needle", records.logs_folder().native()) == log.native() + ":1:needle\n");
    CHECK(grep("needle").starts_with("No matches"));
    CHECK(glob("**").starts_with("No files"));
    const std::vector<std::string> hidden{record,
                                          others_log,
                                          context.place.state_home,
                                          context.place.state_folder(),
                                          record.lexically_relative(work.path()),
                                          records.logs_folder() / "../jobs/a.json",
                                          records.logs_folder() / "planted.log",
                                          "alias/a.json"};
    for (const std::string& path : hidden) {
        CAPTURE(path);
        for (const auto& result : {read(path), grep("needle", path), glob("*", path), write(path, "x")}) {
            CHECK(code(result) == "path_escape");
        }
    }
    for (const std::string path : {log, record, records.logs_folder() / "new"}) {
        CHECK(code(write(path, "x")) == "path_escape");
        CHECK(code(edit(path, "needle", "x")) == "path_escape");
    }
    CHECK(code(write("state-notes", "x")).empty());
}

TEST_CASE_FIXTURE(file_fixture, "a workspace may lie beside its state, in one folder") {
    context.place = storage{work.write("project/a", "ours").parent_path(), work.path()}.resolved();
    const auto record = work.write(context.place.jobs().records_folder() / "a.json");
    CHECK(read("a") == "ours");
    CHECK(code(read(record.native())) == "path_escape");
}

TEST_CASE_FIXTURE(file_fixture, "a write that is overtaken changes nothing and leaves nothing") {
    work.write("a", "theirs");
    const auto place = tools::files::locate(context.place, "a");
    const auto attempt = [&] { driver.run(tools::files::write_atomically(context.place, place, "ours", nullptr)); };
    CHECK(error_from(attempt).code() == "file_changed");
    CHECK(glob("*") == "a\n");
    CHECK(work.read("a") == "theirs");
}

TEST_CASE_FIXTURE(file_fixture, "write_file does not undo a change that the model has not seen") {
    const auto file = work.write("a", "one two");
    read("a");
    const auto time = last_write_time(file);

    SUBCASE("a touch is no change") {
        last_write_time(file, time + std::chrono::seconds(5));
        CHECK(code(edit("a", "one", "1")).empty());
        CHECK(code(write("a", "ours")).empty());
        CHECK(code(write("a", "again")).empty());
    }
    SUBCASE("even if size and time are the same, after a restart and an edit") {
        last_write_time(work.write("a", "one TWO"), time);
        context.notes = json::parse(json::serialize(context.notes)).as_object();
        offered = tools::file_tools();
        CHECK(code(write("a", "ours")) == "file_changed");
        CHECK(contains(edit("a", "one", "1"), "not read"));
        CHECK(code(write("a", "ours")) == "file_changed");
        CHECK(read("a") == "1 TWO");
        CHECK(code(write("a", "ours")).empty());
    }
    SUBCASE("in a huge file") {
        resize_file(work.write("a", repeated("text\n", 9000)), 20 << 20);
        read("a");
        CHECK(contains(edit("a", "text", "x"), "over 16 MiB"));
        resize_file(file, 21 << 20);
        CHECK(code(write("a", "ours")) == "file_changed");
    }
}

TEST_CASE_FIXTURE(file_fixture, "a mask is never written over a secret") {
    work.write("config", std::string("key=") + secret + "\nport=1\n");
    CHECK(contains(write("config", read("config")), "holds a secret"));
    CHECK(contains(edit("config", "key=[masked]", "KEY=[masked]"), "hides a secret"));
    CHECK(contains(edit("config", secret, "[masked]"), "holds a secret"));
    CHECK(code(edit("config", "port=1", "# [masked]")).empty());
    CHECK(contains(work.read("config"), secret));
    CHECK(contains(named("write_file").preview(context, {{"path", "config"}, {"content", ""}}), "-key=[masked]"));
    work.write("notes");
    read("notes");
    CHECK(code(write("notes", "[masked]")).empty());
}

TEST_CASE_FIXTURE(file_fixture, "an edit keeps every byte that it does not change") {
    const auto edited = [&](std::string_view content, std::string_view from, std::string_view to, bool all = false) {
        work.write("a", content);
        const auto failure = code(edit("a", from, to, all));
        return failure.empty() ? work.read("a") : failure;
    };
    CHECK(edited("\xEF\xBB\xBFx\r\ny\r\ny\r\n", "x\ny", "w\nz") == "\xEF\xBB\xBFw\r\nz\r\ny\r\n");
    CHECK(edited("a\r\nb\nc\r\nd\n", "a\nb\nc\n", "1\n2\n3\n") == "1\r\n2\n3\r\nd\n");
    CHECK(edited("a\r\nb\nc\r\n", "a\nb\nc", "b\nc") == "b\nc\r\n");
    CHECK(edited("x\r\nx\nx", "x", "1\n2", true) == "1\r\n2\r\n1\n2\n1\n2");
    CHECK(edited("a\r\nb", "b", "b\nc\n") == "a\r\nb\r\nc\r\n");
    CHECK(edited("a\r\n\r\nb\r\n", "\n\n", "\n") == "a\r\nb\r\n");
    CHECK(edited("a\r\nb\r\n", "a\r", "c\r") == "c\r\nb\r\n");
    CHECK(edited("a\nb\n", "a\r\nb", "c\r\nd") == "c\nd\n");
    CHECK(edited("\xfe x\r \xe9", "x", "y") == "\xfe y\r \xe9");
    CHECK(edited("a a", "a", "aa", true) == "aa aa");
    CHECK(edited("aaa", "aa", "b") == "text_not_unique");
    CHECK(edited("a", "b", "c", true) == "text_not_found");
    CHECK(edited("a", "", "c") == "invalid_arguments");
    CHECK(edited(std::string(5000, 'a'), "a", std::string(5000, 'b'), true) == "invalid_arguments");
}

TEST_CASE_FIXTURE(file_fixture, "an edit finds its text wherever the file's chunks are parted") {
    for (const std::string ending : {"\n", "\r\n"}) {
        for (std::size_t lead = 65'530; lead < 65'539; ++lead) {
            const std::string start(lead, '.');
            const std::string rest = repeated("line" + ending, 20'000);
            work.write("a", fmt::format("{0}ab{1}cd{1}{2}", start, ending, rest));
            CHECK(code(edit("a", "ab\ncd", "x\ny\nz")).empty());
            CHECK((work.read("a") == fmt::format("{0}x{1}y{1}z{1}{2}", start, ending, rest)));
            work.write("a", fmt::format("{}aaa{}", start, ending));
            CHECK(code(edit("a", "aa", "b")) == "text_not_unique");
        }
    }
}

TEST_CASE_FIXTURE(file_fixture, "a preview is a bounded diff") {
    work.write("a", "x\n1\n2\n3\n4\n5\n6\n7\nx");
    const auto& preview = named("edit_file").preview;
    CHECK(preview(context, {{"path", "a"}, {"old_text", "x"}, {"new_text", "y"}, {"replace_all", true}}) ==
          "a\n@@ -1,4 +1,4 @@\n-x\n+y\n 1\n 2\n 3\n@@ -6,4 +6,4 @@\n 5\n 6\n 7\n"
          "-x\n\\ No newline at end of file\n+y\n\\ No newline at end of file\n");
    CHECK(contains(preview(context, {{"path", "a"}, {"old_text", "q"}, {"new_text", "y"}}), "would fail"));

    const auto fresh = named("write_file").preview(context, {{"path", "b"}, {"content", repeated("new\n", 1000)}});
    CHECK(fresh.starts_with("b (new file)\n@@ -0,0 +1,1000 @@\n+new\n"));
    CHECK(fresh.ends_with("[not shown: 0 more lines removed and 600 added]\n"));
    CHECK(context.writes.empty());
}

std::string patched(const std::string& before, const std::string& diff) {
    std::string after;
    std::size_t at = 0;  // Each line is two bytes.
    std::istringstream lines(diff);
    for (std::string line; std::getline(lines, line);) {
        if (line[0] == '@') {
            const std::size_t start = 2 * (std::max(std::stoul(line.substr(4)), 1UL) - 1);
            after += before.substr(at, start - at);
            at = start;
            continue;
        }
        if (line[0] != '-') after += line.substr(1) + "\n";
        if (line[0] == '+') continue;
        REQUIRE(before.at(at) == line[1]);
        at += 2;
    }
    return after + before.substr(at);
}

TEST_CASE("a diff turns the old text into the new") {
    std::mt19937 random(1);
    for (int round = 0; round < 300; ++round) {
        std::string before;
        std::string after;
        for (auto lines = random() % 60; lines > 0; --lines) {
            const std::string line{static_cast<char>('a' + random() % 3), '\n'};
            if (random() % 10 != 0) before += line;
            if (random() % 10 != 0) after += line;
        }
        CHECK(patched(before, tools::files::line_diff(before, after)) == after);
    }
}

}  // namespace
}  // namespace whilst::test
