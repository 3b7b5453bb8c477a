#include "store/records/job_store.hpp"
#include "test/tools/files/file_fixture.hpp"
#include "tools/files/walker.hpp"

#include <whilst/glob.hpp>
#include <whilst/text.hpp>

namespace whilst::test {
namespace {

TEST_CASE("glob patterns match whole paths") {
    struct example {
        const char* pattern;
        const char* match;
        const char* miss;
    };
    for (const example& each : std::initializer_list<example>{{"*.c", ".a.c", "x/a.c"},
                                                              {"**/*.c", "a.c", "a.cc"},
                                                              {"src/**", "src/a/b", "src"},
                                                              {"./src/**", "src/a", "srcs/a"},
                                                              {"a/**/b/c", "a/b/x/b/c", "a/xb/c"},
                                                              {"a**b", "axb", "a/b"},
                                                              {"?", "\u20ac", "ab"},
                                                              {"[a-c\u00e0-\u00ff]", "\u00e9", "d"},
                                                              {"[!]a-]", "b", "-"},
                                                              {"[[:digit:]x]", "7", "d"},
                                                              {"{a,b{c,d/e}}.h", "bd/e.h", "b.h"},
                                                              {"a{,.x}", "a", "a."},
                                                              {"{[,}],b}", "}", "["},
                                                              {"\\[id\\]\\*", "[id]*", "i*"},
                                                              {"[a{b}{c,", "[a{b}{c,", "a"}}) {
        CAPTURE(std::string(each.pattern));
        CHECK(glob_pattern(each.pattern).matches(each.match));
        CHECK_FALSE(glob_pattern(each.pattern).matches(each.miss));
    }
    CHECK(glob_pattern("a/*/c").may_match_inside("a/b"));
    CHECK_FALSE(glob_pattern("a/*/c").may_match_inside("a/b/c"));
}

TEST_CASE_FIXTURE(file_fixture, "no glob pattern takes exponential time") {
    CHECK_FALSE(glob_pattern(repeated("*a", 100) + "b").matches(repeated("a", 250)));
    CHECK_FALSE(glob_pattern(repeated("**/a/", 100) + "b").matches(repeated("a/", 250) + "a"));
    CHECK(code(glob(repeated("{a,b}", 100))) == "invalid_arguments");
}

TEST_CASE_FIXTURE(file_fixture, "glob lists in order, from any kind of pattern") {
    for (const auto* name : {"a/b.c", "a.c", "a0.c", "a/z/y.h", ".git/x.c", "state/x.c", "new\nline.h"}) {
        work.write(name);
    }
    CHECK(glob("**/*.c") == "a.c\na/b.c\na0.c\n");
    CHECK(glob("**/*.h") == "a/z/y.h\nnew\\nline.h\n");
    for (const auto& pattern : {std::string("./a/*"), std::string("a/"), (work.path() / "a/*.c").native()}) {
        CHECK(glob(pattern) == "a/b.c\n");
    }
    CHECK(glob("*.c", "a") == "a/b.c\n");
    CHECK(glob("../*.c", "a/z") == "a/b.c\n");
    CHECK(glob("missing/*").starts_with("No files"));
    CHECK(code(glob("../*")) == "path_escape");
    CHECK(code(glob("*", "missing")) == "file_not_found");
}

TEST_CASE_FIXTURE(file_fixture, "searches honour ignore files") {
    work.write(".gitignore",
               "\xEF\xBB\xBF*.log\r\n!keep.log\r\n/top  \r\nout/\r\n!out/back\r\ndoc/**/gen\r\n#c\r\n\\#d\r\n"
               "{x,y}\r\nlib/*\r\n!lib/ours/\r\n!wanted\r\n.gitignore");
    work.write(".git/info/exclude", "local\nwanted\n");
    work.write("sub/.gitignore", "!*.log\n/here\n");
    for (const auto* name : {"a.log", "top", "out/back", "out/a.log", "doc/gen", "doc/a/b/gen", "#d", "{x,y}", "lib/a",
                             "local", "sub/here", "sub/local", "z/a.log"}) {
        work.write(name, "ignored");
    }
    std::string kept;
    for (const std::string name :
         {"#c", "here", "keep.log", "lib/ours/a", "sub/a.log", "sub/in/here", "sub/out", "sub/top", "wanted", "x"}) {
        work.write(name, "kept");
        kept += name + "\n";
    }
    CHECK(glob("**") == kept);
    CHECK(glob("out/*").starts_with("No files"));
    CHECK(grep("ignored").starts_with("No matches"));
    CHECK(grep("ignored", "sub").starts_with("No matches"));
    CHECK(grep("ignored", "out") == "out/a.log:1:ignored\nout/back:1:ignored\n");
    CHECK(grep("ignored", "top") == "top:1:ignored\n");
}

TEST_CASE_FIXTURE(file_fixture, "searches show nothing through links or against the rules") {
    context.readable = [](std::string_view path) { return path != ".env"; };
    work.write(".env", "needle");
    const auto log = work.write(context.place.jobs().logs_folder() / "a.log", "needle");
    work.write("real", "needle");
    link("alias", "real");
    link("env", ".env");
    link("log", log);
    link("file", outside.write("a", "needle"));
    link("folder", outside.path());
    link("self", ".");
    link("loop", "loop");
    const std::string note = "[The permission rules keep 1 file out of this search. read_file can ask for one.]\n";
    CHECK(glob("**") == "alias\nreal\n" + note);
    CHECK(grep("needle") == "alias:1:needle\nreal:1:needle\n" + note);
    CHECK(code(glob("folder/*")) == "path_escape");
    CHECK(code(grep("needle", "env")) == "permission_denied");
}

TEST_CASE_FIXTURE(file_fixture, "grep finds lines") {
    work.write("a.txt", "\xEF\xBB\xBFone\r\n\r\ntwo \xff\r\nONE");
    work.write("b/c.md", "one\n");
    work.write("binary", std::string("one\n\0", 5));
    CHECK(grep("(?i)^one$") == "a.txt:1:one\na.txt:4:ONE\nb/c.md:1:one\n");
    CHECK(grep("^$|two") == "a.txt:2:\na.txt:3:two \\xff\n");
    CHECK(call("grep", {{"pattern", "one"}, {"glob", "*.md"}}) == "b/c.md:1:one\n");
    CHECK(contains(grep("one", "binary"), "binary file"));
    CHECK(code(grep("(")) == "invalid_arguments");
    CHECK(code(grep("one", "missing")) == "file_not_found");
}

TEST_CASE_FIXTURE(file_fixture, "grep searches all of a long line, and shows the match") {
    work.write("a", "b" + std::string(65'532, 'a') + "needle" + std::string(200'000, 'a') + "b\nneedle\n");
    CHECK(grep("needle") ==
          "a:1:[...]" + std::string(100, 'a') + "needle" + std::string(294, 'a') + "[...]\na:2:needle\n");
    CHECK(grep("^a|a$").starts_with("No matches"));
    CHECK(std::ranges::count(grep("a"), '\n') == 1);
}

TEST_CASE_FIXTURE(file_fixture, "grep finds a long match in a long line, or says what it may have missed") {
    work.write("a", std::string(60'000, 'x') + 'A' + std::string(900'000, 'y') + "B\n");
    CHECK(grep("Ay+B").starts_with("a:1:"));
    work.write("a", "\nA" + std::string(3'000'000, 'y') + "Bz\nz\n");
    CHECK(contains(grep("Ay+B"), "may be missed in a line longer than 1 MiB, such as line 2 of a."));
    CHECK(contains(grep("Ay+B", "a"), "may be missed"));
    CHECK(grep("Bz$") == "a:2:[...]" + std::string(100, 'y') + "Bz\n");
    CHECK(contains(grep("^z"), "a:3:z\n"));
}

TEST_CASE_FIXTURE(file_fixture, "grep can neither show nor test for part of a secret") {
    work.write("a", "key" + std::string(387, ' ') + secret + " and more");
    CHECK(contains(grep("key"), "[masked]"));
    CHECK(grep("sk-0").starts_with("No matches"));
}

TEST_CASE_FIXTURE(file_fixture, "results are bounded, and say when they are cut") {
    work.write("exact", repeated("x\n", 500));
    work.write("wide", repeated(std::string(300, 'x') + "\n", 200));
    CHECK_FALSE(contains(grep("x", "exact"), "Cut"));
    CHECK(contains(grep("x"), "Cut after 500"));
    CHECK(contains(grep("x", "wide"), "Cut"));
    CHECK(grep("x", "wide").size() <= text::result_limit);
    for (int i = 0; i < 1000; ++i) work.write("many/" + std::to_string(i));
    CHECK(contains(glob("**"), "Cut after 1000"));
}

TEST_CASE_FIXTURE(file_fixture, "a folder larger than a batch is still walked in order") {
    const std::vector<std::string> names{"a", "b.c", "b/a", "b/b", "b/c", "c", "d", "e"};
    for (const auto& name : names) work.write(name);
    pacer pace;
    const auto everything = [](std::string_view, bool) { return true; };
    tools::files::walker files(context, pace, tools::files::locate(context.place, "."), everything, 2);
    std::vector<std::string> walked;
    while (const auto file = driver.run(files.next())) walked.push_back(file->path);
    CHECK(walked == names);
}

TEST_CASE_FIXTURE(file_fixture, "grep says that RE2's words are ASCII, to a pattern with other letters") {
    work.write("a", "ваш пароль\n");
    CHECK(contains(grep(R"(\bпароль\b)"), "know only ASCII letters"));
    CHECK(grep(R"((^|\PL)пароль(\PL|$))") == "a:1:ваш пароль\n");
    CHECK_FALSE(contains(grep(R"(\bword\b …)"), "ASCII"));
}

}  // namespace
}  // namespace whilst::test
