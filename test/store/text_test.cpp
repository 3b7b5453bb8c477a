#include "support/scratch.hpp"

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

TEST_CASE("plain text is what a terminal would have shown") {
    CHECK(text::plain("\x1b[1;31mred\x1b[0m\r\n") == "red\n");
    CHECK(text::plain("10%\r50%\r100%\n") == "100%\n");
    CHECK(text::plain("a long line\r\x1b[Kdone") == "done");
    CHECK(text::plain("one 1%\ntwo 1%\n\x1b[2Aone 99%\ntwo 98%\n") == "one 99%\ntwo 98%\n");
    CHECK(text::plain("\x1b]0;title\atext \x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\") == "text link");
    CHECK(text::plain("-\b\\\b|\bok") == "ok");
}

TEST_CASE("moving the cursor cannot make much text from little") {
    std::string bytes = std::string(2000, '\n') + std::string(2000, 'x');
    for (int i = 0; i < 2000; ++i) bytes += "\x1b[Ay\x1b[9999C";
    CHECK(text::plain(bytes).size() < 3 * bytes.size());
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
