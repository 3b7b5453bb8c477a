#include "test/support/scratch.hpp"

#include <whilst/text.hpp>

#include <doctest/doctest.h>

#include <random>
#include <vector>

namespace whilst::test {
namespace {

TEST_CASE("cuts fall between characters") {
    CHECK(text::head("a汉字", 3) == "a");
    CHECK(text::head("a汉字", 4) == "a汉");
    CHECK(text::tail("汉字a", 3) == "a");
    CHECK(text::whole_characters("ab\xF0\x9F\x98") == "ab");
}

TEST_CASE("a byte that is not UTF-8 is found at any place among ASCII") {
    for (std::size_t at = 0; at <= 40; ++at) {
        CHECK(text::is_utf8(std::string(40, 'a').insert(at, "汉")));
        CHECK_FALSE(text::is_utf8(std::string(40, 'a').insert(at, "\xE6\xB1")));
    }
}

TEST_CASE("a run of characters beyond ASCII is UTF-8 wherever it starts, unless it has a byte too many or too few") {
    std::string run;
    for (int i = 0; i < 20; ++i) run += "汉";
    for (std::size_t at = 0; at < run.size(); ++at) {
        CHECK(text::is_utf8(std::string(at, 'a') + run));
        CHECK_FALSE(text::is_utf8(std::string(run).erase(at, 1)));
        CHECK_FALSE(text::is_utf8(std::string(run).insert(at, "\x80")));
    }
}

TEST_CASE("a long text keeps its ends and names its file") {
    const std::string cut = text::keep_ends("FIRST" + std::string(1000, 'x') + "LAST", 100, "the.log");
    CHECK(cut.size() <= 100);
    CHECK(cut.starts_with("FIRST"));
    CHECK(cut.ends_with("LAST"));
    CHECK(contains(cut, "the.log"));
    CHECK(text::keep_ends("short", 5) == "short");
}

TEST_CASE("only secrets long enough to be unmistakable are masked") {
    const std::vector<std::string> secrets{"sk-0123456789abcdef", "ollama"};
    CHECK(text::mask("a sk-0123456789abcdef ollama sk-0123456789abcdef", secrets) == "a [masked] ollama [masked]");
}

TEST_CASE("output keeps every text that was printed, apart") {
    CHECK(text::plain("id,n\r1,ann\r2,bob\r") == "id,n\n1,ann\n2,bob\n");
    CHECK(text::plain("\rerror: disk is full\r\x1b[Kok\r\r\n\r\n") == "error: disk is full\nok\n\n");
    CHECK(text::plain("1\0372 se\xf1or \x1b]not closed\n") == "1\\x1f2 se\\xf1or \\x1b]not closed\n");
    CHECK(text::plain("N\bNAME _\bx ab\bc") == "NAME x ab\\x08c");
    CHECK(text::plain("1\r2\r3\r4\r5\r6\r7\r8\r9\r10\r11\r", {.file = "log"}) ==
          "1\n2\n3\n[... 5 more lines that end in a carriage return; see log ...]\n9\n10\n11\n");
}

TEST_CASE("a job that has a terminal is drawn as that would show it") {
    const auto drawn = [](std::string_view bytes) { return text::plain(bytes, {.has_terminal = true}); };
    CHECK(drawn("\x1b[1;31mred\x1b[0m\r\n") == "red\n");
    CHECK(drawn("10%\r50%\r100%\n") == "100%\n");
    CHECK(drawn("a long line\r\x1b[Kdone") == "done");
    CHECK(drawn("one 1%\ntwo 1%\n\x1b[2Aone 99%\ntwo 98%\n") == "one 99%\ntwo 98%\n");
    CHECK(drawn("\x1b]0;title\atext \x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\") == "text link");
    CHECK(drawn("-\b\\\b|\bok") == "ok");
}

TEST_CASE("moving the cursor cannot make much text from little") {
    std::string bytes = std::string(2000, '\n') + std::string(2000, 'x');
    for (int i = 0; i < 2000; ++i) bytes += "\x1b[Ay\x1b[9999C";
    CHECK(text::plain(bytes, {.has_terminal = true}).size() < 3 * bytes.size());
}

TEST_CASE("printable text cannot drive a terminal") {
    CHECK(text::printable("a\x1b[2J\r\u202Eb\n\t") == "a\\x1b[2J\\x0d\\u202eb\n\t");
}

TEST_CASE("any bytes become valid UTF-8 with no escape left, and any cut of it is valid") {
    std::mt19937 chance(1);
    const std::vector<std::string> pieces{"\x1b", "[",    "]",
                                          "2",    "A",    "K",
                                          "G",    "C",    "\r",
                                          "\n",   "\b",   "汉",
                                          "😀",   "\xF0", "\xED\xA0\xBD",
                                          "\x80", "x",    std::string(1, '\0')};
    for (int round = 0; round < 2000; ++round) {
        std::string bytes;
        for (auto count = chance() % 30; count > 0; --count) bytes += pieces[chance() % pieces.size()];
        const std::string shown = text::plain(bytes);
        REQUIRE(text::valid_utf8(shown) == shown);
        REQUIRE(shown.find('\x1b') == std::string::npos);
        const std::size_t limit = chance() % 40;
        const std::string cut = text::keep_ends(shown, limit);
        REQUIRE(cut.size() <= limit);
        REQUIRE(text::valid_utf8(cut) == cut);
    }
}

}  // namespace
}  // namespace whilst::test
