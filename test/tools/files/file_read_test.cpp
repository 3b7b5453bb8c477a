#include "store/records/job_store.hpp"
#include "test/tools/files/file_fixture.hpp"

#include <whilst/text.hpp>

#include <boost/json.hpp>

#include <cstdio>

#include <sys/stat.h>

namespace whilst::test {
namespace {

struct read_fixture : file_fixture {
    /// Follows each page's advice until there is none.
    std::string read_pages(std::string_view path) {
        std::string whole;
        for (long offset = 1, column = 1;;) {
            const auto page = call("read_file", {{"path", path}, {"offset", offset}, {"column", column}});
            REQUIRE(page.size() <= text::result_limit);
            REQUIRE(text::valid_utf8(page) == page);
            const auto advice = page.rfind("Continue with ");
            if (advice == std::string::npos) return whole + page;
            column = 1;
            const int given = std::sscanf(&page[advice], "Continue with offset=%ld column=%ld", &offset, &column);
            whole += page.substr(0, page.rfind("[Line") - (given == 2 ? 1 : 0));
        }
    }
};

TEST_CASE_FIXTURE(file_fixture, "the file tools take little of a request") {
    std::size_t size = 0;
    for (const auto& each : offered) {
        size += each.spec.name.size() + each.spec.description.size() + json::serialize(each.spec.parameters).size();
    }
    CHECK(offered.size() == 5);
    CHECK(size < 1600);
}

TEST_CASE_FIXTURE(file_fixture, "no path leads out of the workspace") {
    const auto theirs = outside.write("private", "theirs");
    link("folder", outside.path());
    link("file", theirs);
    link("dangling", outside.path() / "new");
    const std::string climbing = "../" + outside.path().filename().native() + "/private";
    for (const std::string& path : {theirs.native(), climbing, "missing/../" + climbing, work.path().native() + "x/a",
                                    std::string("folder/private"), std::string("missing/../file"),
                                    std::string("folder/../a"), std::string("dangling"), std::string("~/a")}) {
        CAPTURE(path);
        CHECK(code(read(path)) == "path_escape");
        CHECK(code(write(path, "ours")) == "path_escape");
        CHECK(code(edit(path, "theirs", "ours")) == "path_escape");
        CHECK(code(grep("theirs", path)) == "path_escape");
        CHECK(code(glob("*", path)) == "path_escape");
    }
    CHECK(outside.read("private") == "theirs");
    CHECK_FALSE(outside.has("new"));
}

TEST_CASE_FIXTURE(file_fixture, "a call's subject is its resolved path") {
    const auto real = work.write("src/real.txt", "text");
    link("alias", "src/real.txt");
    std::filesystem::create_symlink(work.path(), outside.path() / "back");
    for (const auto& path : {real, work.path() / "alias", outside.path() / "back/src/./real.txt"}) {
        for (const auto& each : offered) CHECK(each.subject(context, {{"path", path.native()}}) == "src/real.txt");
        CHECK(read(path.native()) == "text");
    }
    CHECK(named("grep").subject(context, {{"pattern", "x"}}) == ".");
}

TEST_CASE_FIXTURE(file_fixture, "what is no regular file is refused") {
    REQUIRE(::mkfifo((work.path() / "pipe").c_str(), 0600) == 0);
    work.write("folder/a");
    link("loop", "loop");
    for (const std::string& path : {std::string("pipe"), std::string("folder"), std::string("loop"), std::string(),
                                    std::string("folder/a\0b", 10), std::string(5000, 'a')}) {
        CHECK(code(read(path)) == "invalid_arguments");
        CHECK(code(write(path, "x")) == "invalid_arguments");
        CHECK(code(edit(path, "x", "y")) == "invalid_arguments");
    }
    CHECK(code(grep("x", "pipe")) == "invalid_arguments");
    CHECK(grep("x").starts_with("No matches"));
    CHECK(code(read("missing")) == "file_not_found");
    CHECK(code(read("folder/a/b")) == "file_not_found");
}

TEST_CASE_FIXTURE(file_fixture, "read_file pages by lines") {
    work.write("a", "\xEF\xBB\xBFone\ntwo\nthree");
    work.write("empty");
    CHECK(read("a") == "one\ntwo\nthree");
    CHECK(call("read_file", {{"path", "a"}, {"offset", 2}, {"limit", 1}}) ==
          "two\n[Lines 2-2 shown. Continue with offset=3.]");
    CHECK(call("read_file", {{"path", "a"}, {"offset", 2}, {"limit", 2}}) == "two\nthree");
    CHECK(contains(call("read_file", {{"path", "a"}, {"offset", UINT64_MAX}}), "last line is 3"));
    CHECK(read("empty") == "[The file is empty.]");
}

TEST_CASE_FIXTURE(read_fixture, "the pages of a file add up to it") {
    const auto content = repeated("a line\n", 9000) + repeated("\u20ac", 70'000) + "\n" + std::string(20'000, '\0');
    work.write("a", content);
    CHECK((read_pages("a") == content.substr(0, content.find('\0')) + repeated("\u2400", 20'000)));
}

TEST_CASE_FIXTURE(read_fixture, "no page or chunk splits a secret") {
    work.write("a", repeated(secret, 20'000));
    CHECK((read_pages("a") == repeated("[masked]", 20'000)));
}

TEST_CASE_FIXTURE(file_fixture, "read_file tells a binary file from a log with stray bytes") {
    const std::string bytes("\x89MNG\r\n\x1a\n\0\0\0\rIHDR", 16);
    work.write("image.mng", bytes);
    work.write("build.log", repeated("compiling\n", 20) + bytes + "done");
    const auto log = work.write(context.place.jobs().logs_folder() / "a.log", bytes);
    CHECK(contains(read("image.mng"), "binary file of 16 bytes"));
    CHECK(contains(read("build.log"), "\u2400\rIHDRdone\n[Bytes that are not UTF-8"));
    CHECK(contains(read(log.native()), "IHDR"));
}

TEST_CASE_FIXTURE(file_fixture, "work inside one huge file lets the loop run, and can be cancelled") {
    std::filesystem::resize_file(work.write("huge", repeated("text\n", 2000)), 1ULL << 36U);
    const json::object arguments{{"path", "huge"}, {"offset", 5000}, {"pattern", "absent"}};
    for (const auto* name : {"read_file", "grep"}) {
        asio::cancellation_signal stop;
        std::exception_ptr outcome;
        const auto on_done = [&](const std::exception_ptr& failure, const tool_result&) { outcome = failure; };
        driver.context.restart();
        asio::co_spawn(driver.executor(), named(name).run(context, arguments),
                       asio::bind_cancellation_slot(stop.slot(), on_done));
        for (int turn = 0; turn < 5; ++turn) CHECK(driver.context.run_one() == 1);
        stop.emit(asio::cancellation_type::terminal);
        driver.context.run();
        CHECK(is_cancellation(outcome));
    }
}

}  // namespace
}  // namespace whilst::test
