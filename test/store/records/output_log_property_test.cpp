#include "store/base/stream_masker.hpp"
#include "test/support/scratch.hpp"

#include <whilst/text.hpp>

#include <doctest/doctest.h>
#include <fmt/format.h>

#include <random>
#include <regex>

namespace whilst::test {
namespace {

TEST_CASE("every run of printable text is shown in order or counted by a marker, and nothing else is") {
    const std::vector<std::string> gaps{"\r",      "\r",      "\r",      "\r",          "\r",
                                        "\r",      "\r",      "\r",      "\r\x1b[K",    "\n",
                                        "\r\n",    "\r\r\n",  " ",       "\t",          "\x1f",
                                        "\a",      "\b",      "\x7f",    "\xf1",        "\x1b",
                                        "\x1b[2A", "\x1b[5C", "\x1b[1G", " \x1b[1;31m", " \x1b]0;title\a",
                                        {"\0", 1}};
    const std::regex token(R"(w(\d+)z|\[\.\.\. (\d+) more lines that end in a carriage return; see the\.log \.\.\.\])");
    const std::regex spelled(R"((\s|\\x[0-9a-f]{2}|)"
                             "\u2400)+");
    for (unsigned seed = 0; seed < 300; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        // With few kinds of gap, each line has one word, so a marker's count can be checked.
        const std::size_t kinds = seed % 2 == 0 ? 12 : gaps.size();
        const int words = static_cast<int>(random() % 80) + 1;
        std::string printed;
        for (int i = 0; i < words; ++i) printed += fmt::format("w{}z", i) + gaps[random() % kinds];

        const std::string shown = text::plain(printed, {.file = "the.log"});
        int next = 0;
        bool follows_marker = false;
        for (std::sregex_iterator at(shown.begin(), shown.end(), token); at != std::sregex_iterator(); ++at) {
            if (at->position() > 0) REQUIRE(std::regex_match(at->prefix().str(), spelled));
            if ((*at)[2].matched) {
                next += std::stoi((*at)[2]);
            } else {
                const int word = std::stoi((*at)[1]);
                REQUIRE((follows_marker && kinds > 12 ? word >= next : word == next));
                next = word + 1;
            }
            follows_marker = (*at)[2].matched;
        }
        REQUIRE(next == words);
    }
}

TEST_CASE("a secret is masked wherever the output is cut, and the rest is kept") {
    const std::vector<std::string> secrets{"sk-0123456789abcdef", "sk-sk-sk-sk-sk-sk-x"};
    const std::vector<std::string> pieces{secrets[0], secrets[1], "sk-01234567", "s", "k", "-", " text\n"};
    for (unsigned seed = 0; seed < 500; ++seed) {
        CAPTURE(seed);
        std::mt19937 random(seed);
        std::string printed;
        for (int i = 0; i < 12; ++i) printed += pieces[random() % pieces.size()];
        store::stream_masker masker(secrets);
        std::string logged;
        for (std::string_view rest = printed; !rest.empty();) {
            const auto piece = rest.substr(0, 1 + random() % 30);
            rest.remove_prefix(piece.size());
            logged += masker.add(piece);
        }
        logged += masker.finish();
        // A few bytes of a secret may precede its mask.
        const std::regex start(R"([sk01-]*\[masked\])");
        REQUIRE(std::regex_replace(logged, start, "#") == std::regex_replace(text::mask(printed, secrets), start, "#"));
    }
    CHECK(store::stream_masker(secrets).add("Continue? yes") == "Continue? yes");
}

}  // namespace
}  // namespace whilst::test
