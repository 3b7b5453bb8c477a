#include "apps/cli/terminal/markdown.hpp"

#include "test/support/scratch.hpp"

#include <doctest/doctest.h>

#include <random>

namespace whilst::test {
namespace {

std::string drawn(std::string_view source, std::size_t width, std::size_t piece = 1000) {
    cli::markdown_stream stream;
    std::string text;
    const auto add = [&](const std::vector<cli::styled_text>& rows) {
        for (const auto& row : rows) {
            for (const auto& part : row) text += part.text;
            text.erase(text.find_last_not_of(' ') + 1) += '\n';
        }
    };
    for (std::size_t at = 0; at < source.size(); at += piece) add(stream.feed(source.substr(at, piece), width));
    add(stream.finish(width));
    return text;
}

TEST_CASE("Markdown is wrapped at words, and code and names stay as they were typed") {
    CHECK(drawn("# Title\nIt is **fixed** in __init__.py, by vector<int>.", 24) ==
          "Title\nIt is fixed in\n__init__.py, by\nvector<int>.\n");
    CHECK(drawn("3. one two three\n   - deep\n4. [a](b)", 12) == "3. one two\n   three\n   • deep\n4. a (b)\n");
    CHECK(drawn("a\r\n\r\n\r\n```py\r\n# *x*\r\n\r\n```\r\nb", 20) == "a\n\n# *x*\n\nb\n");
    CHECK(drawn("| a | 名前 |\n|-|-|\n| long | x |", 40) == "a    │ 名前\n───────────\nlong │ x\n");
    CHECK(contains(drawn("| first | second | third |\n|-|-|-|\n| aaaaaaaa | bbbbbbbb | cccccccc |", 18),
                   "second: bbbbbbbb\n"));
    CHECK_FALSE(contains(drawn("[x](\x1b]8;;y\a) \x1b[2J", 40), "\x1b"));
}

TEST_CASE("however Markdown is cut into pieces, its rows are the same, and fit") {
    const std::array parts{"word ", "**",       "*",  "\n",   "\n\n",    "- ",     "1. ",  "> ",
                           "| a ",  "|\n|-|\n", "# ", "世界", "e\u0301", "[l](u)", "`c` ", " "};
    std::mt19937 random(17);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
    for (int round = 0; round < 300; ++round) {
        std::string source;
        for (int i = 0; i < 60; ++i) source += parts.at(random() % parts.size());
        CAPTURE(source);
        const std::string whole = drawn(source, 39);
        CHECK(drawn(source, 39, 1 + random() % 7) == whole);
        for (const auto row : cli::lines_of(whole)) CHECK((cli::columns_of(row) <= 39 || row.starts_with("    ")));
    }
}

}  // namespace
}  // namespace whilst::test
