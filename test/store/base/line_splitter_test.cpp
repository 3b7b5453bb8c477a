#include "store/base/strings.hpp"

#include <doctest/doctest.h>

namespace whilst {

TEST_CASE("lines and their numbers are the same however their bytes are cut, and blank ones are skipped") {
    const std::string_view bytes = "one\n\r\n \t\ntwo\r\nthree\nunended";
    for (std::size_t cut = 0; cut <= bytes.size(); ++cut) {
        std::vector<std::string> lines;
        text::line_splitter splitter(100);
        for (const std::string_view part : {bytes.substr(0, cut), bytes.substr(cut)}) {
            for (const auto& line : splitter.feed(part)) lines.push_back(std::to_string(line.number) + line.text);
        }
        CHECK(lines == std::vector<std::string>{"1one", "4two\r", "5three"});
        CHECK(splitter.open_number() == 6);
    }
}

TEST_CASE("an oversized line is given at once and once, and the next is read") {
    text::line_splitter splitter(4);
    CHECK(splitter.feed("abcd\nabcd").size() == 1);
    const auto refused = splitter.feed("e");
    REQUIRE(refused.size() == 1);
    CHECK(refused[0].is_oversized);
    CHECK(refused[0].number == 2);
    const auto next = splitter.feed("fghijk\nab\n");
    REQUIRE(next.size() == 1);
    CHECK(next[0].text == "ab");
    CHECK(next[0].number == 3);
}

}  // namespace whilst
