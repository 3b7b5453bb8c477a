#include "store/base/descriptor.hpp"
#include "store/base/encoding.hpp"
#include "test/tools/files/file_fixture.hpp"

#include <doctest/doctest.h>

#include <fstream>
#include <random>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace whilst::test {
namespace {

using namespace std::string_literals;

TEST_CASE_FIXTURE(file_fixture, "writing back what was shown changes no byte, or is refused") {
    const std::vector<std::string> pieces{"a",     "line",   " ",      "\n", "\r\n", "\r",   "ñ",   "😀",
                                          "\\xf1", "\u2400", "\uFEFF", "\t", secret, "\xf1", "\0"s, "\xc3"};
    std::size_t kept = 0;
    for (unsigned seed = 0; seed < 400; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        const bool is_text = seed % 3 != 0;
        std::string content = "x";
        for (auto i = random() % 12; i > 0; --i) content += pieces[random() % (is_text ? 12 : pieces.size())];
        const std::string bytes = text::encode_file(content, static_cast<text::encoding>(random() % (is_text ? 4 : 2)));
        work.write("f", bytes);
        const std::string result = write("f", read("f"));
        REQUIRE(work.read("f") == bytes);
        if (is_text) REQUIRE(code(result).empty());
        kept += code(result).empty() ? 1 : 0;
    }
    CHECK(kept < 400);
}

TEST_CASE_FIXTURE(file_fixture, "a rewrite with plain newlines keeps each line's ending and the encoding") {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"\uFEFFa\r\nb\r\n", "\uFEFFa\r\nnew\r\nb\r\n"},
        {"a\rb\r", "a\rnew\rb\r"},
        {"a\r\nb\n", "a\r\nnew\r\nb\n"},
        {"\xFE\xFF\0a\0\n\0b\0\n"s, "\xFE\xFF\0a\0\n\0n\0e\0w\0\n\0b\0\n"s}};
    for (const auto& [before, after] : cases) {
        work.write("f", before);
        read("f");
        CHECK(contains(write("f", "a\nnew\nb\n"), "keeping its encoding and line endings"));
        CHECK(work.read("f") == after);
        work.write("f", before);
        CHECK(code(edit("f", "a\n", "a\nnew\n")).empty());
        if (before != "a\r\nb\n") CHECK(work.read("f") == after);
        CHECK(grep("^b$", "f") == "f:3:b\n");
    }
}

TEST_CASE_FIXTURE(file_fixture, "UTF-16 is read across its pieces, and broken UTF-16 is named") {
    work.write("f", text::encode_file(repeated("😀\n", 40'000) + "end", text::encoding::utf16_little));
    CHECK(grep("[^😀]") == "f:40001:end\n");
    work.write("f", "\xFF\xFE\x00\xD8x"s);
    CHECK(contains(read("f"), "not valid UTF-16"));
}

TEST_CASE_FIXTURE(file_fixture, "no edit leaves a file in two encodings") {
    work.write("f", "se\xf1or = 1\n");
    CHECK(read("f").starts_with("se\\xf1or = 1\n"));
    CHECK(code(edit("f", "1", "é")) == "file_error");
    CHECK(code(edit("f", "1", "2")).empty());
    CHECK(work.read("f") == "se\xf1or = 2\n");
}

TEST_CASE_FIXTURE(file_fixture, "a file is replaced only once all of it has been read") {
    work.write("f", "1\n2\n3\n");
    const auto read_line = [&](int line) { call("read_file", {{"path", "f"}, {"offset", line}, {"limit", 1}}); };
    CHECK(code(write("f", "")) == "file_not_read");
    edit("f", "2", "two");
    read_line(1);
    read_line(3);
    CHECK(code(write("f", "")) == "file_not_read");
    read_line(2);
    CHECK(code(write("f", "1\n2\n")).empty());
    work.write("f", "1\ntheirs\n");
    read_line(1);
    CHECK(code(write("f", "")) == "file_changed");
}

TEST_CASE_FIXTURE(file_fixture, "attributes are kept, and a hard link is refused") {
    const auto file = work.write("f", "one");
    if (::setxattr(file.c_str(), "user.note", "kept", 4, 0) == 0) {
        edit("f", "one", "two");
        CHECK(::getxattr(file.c_str(), "user.note", nullptr, 0) == 4);
    }
    create_hard_link(file, work.path() / "g");
    CHECK(contains(edit("f", "o", "0"), "hard link"));
    CHECK(hard_link_count(file) == 2);
}

TEST_CASE_FIXTURE(file_fixture, "an edit waits for another agent's, and then builds on it") {
    const store::descriptor theirs(::open(work.write("f", "a b").c_str(), O_RDONLY));
    REQUIRE(::flock(theirs.get(), LOCK_EX) == 0);
    const json::object arguments{{"path", "f"}, {"old_text", "b"}, {"new_text", "B"}};
    const auto ours = driver.start(named("edit_file").run(context, arguments));
    CHECK_FALSE(ours.done());
    rename(work.write("next", "A b"), work.path() / "f");
    driver.finish(ours);
    CHECK(work.read("f") == "A B");
}

TEST_CASE_FIXTURE(file_fixture, "a miss suggests what is near") {
    work.write("shots/Shot 1\u202FPM.txt");
    work.write("cafe\u0301/menu.md");
    work.write("main.c", "int main() {\n\tif (ready) {\n\t\tlaunch_rocket(3);\n\t}\n}\n");
    CHECK(contains(read("shots/Shot 1 PM.txt"), R"("shots/Shot 1\u202fPM.txt")"));
    CHECK(contains(grep("x", "caf\u00e9/menu.md"), R"("cafe\u0301/menu.md")"));
    CHECK(contains(glob("Main.c"), "\"main.c\""));
    CHECK_FALSE(contains(read("unrelated"), "Did you"));
    CHECK(edit("main.c", "  if (ready) {\n    launch_rocket(3);", "")
              .ends_with("line 2, and has tabs:\n\tif (ready) {\n\t\tlaunch_rocket(3);\n"));
    CHECK(contains(edit("main.c", "launch_rockets(3);", ""), "line 3"));
    context.readable = [](std::string_view) { return false; };
    CHECK_FALSE(contains(edit("main.c", "launch_rockets(3);", ""), "launch_rocket(3)"));
}

TEST_CASE_FIXTURE(file_fixture, "a name is tried as it is written") {
    for (const char* name : {"app/[id]/page.tsx", "app/i/page.tsx", "web/[slug].tsx", "{a,b}.txt"})
        work.write(name, "x");
    CHECK(glob("app/[id]/*.tsx") == "app/[id]/page.tsx\n");
    CHECK(glob("**/[slug].tsx") == "web/[slug].tsx\n");
    CHECK(glob("{a,b}.txt") == "{a,b}.txt\n");
    CHECK(call("grep", {{"pattern", "x"}, {"glob", "!*.tsx"}, {"files_only", true}}) == "{a,b}.txt\n");
}

TEST_CASE_FIXTURE(file_fixture, "grep's context shows each line once") {
    work.write("f", "1\n2\nhit\n4\nhit\n6\n7\n8\nhit");
    CHECK(call("grep", {{"pattern", "hit"}, {"context", 1}}) ==
          "f-2-2\nf:3:hit\nf-4-4\nf:5:hit\nf-6-6\n--\nf-8-8\nf:9:hit\n");
}

TEST_CASE_FIXTURE(file_fixture, "an added folder can be read, searched and written") {
    const std::string file = outside.write("lib/a.txt", "one\n");
    CHECK(code(read(file)) == "path_escape");
    context.place.add_folder(outside.path() / "lib");
    CHECK(code(edit(file, "one", "two")).empty());
    CHECK(grep("two", (outside.path() / "lib").native()) == file + ":1:two\n");
    CHECK(glob((outside.path() / "lib/*.txt").native()) == file + "\n");
    CHECK(code(write((outside.path() / "b.txt").native(), "")) == "path_escape");
}

TEST_CASE_FIXTURE(file_fixture, "a byte that is not UTF-8 can be searched past, and is not written back spelled out") {
    std::ofstream(context.workspace() / "l1") << "# se\361al\nx = 1\n";
    CHECK(contains(call("grep", {{"pattern", "^# se.al$"}, {"glob", "*.ts,l*"}}), "l1:1:"));
    CHECK(contains(edit("l1", "x = 1", "se\\xf1al"), "cannot be written back"));
}

}  // namespace
}  // namespace whilst::test
