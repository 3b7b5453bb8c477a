#include "test/tools/files/file_fixture.hpp"
#include "tools/files/line_matcher.hpp"
#include "tools/files/line_reader.hpp"
#include "tools/files/ordinary_lines.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>

#include <random>

namespace whilst::test {
namespace {

namespace files = tools::files;

/// Patterns and texts from so few parts that they often match, and often nearly do.
class grep_samples {
public:
    std::size_t below(std::size_t bound) { return random_() % bound; }

    std::string pattern(int depth = 2) {
        std::string out = below(5) == 0 ? one_of({"(?i)", "(?i)", "(?s)", "(?m)", "(?-m)", "(?U)"}) : "";
        for (std::size_t terms = 1 + below(4); terms > 0; --terms) {
            out += term(depth);
            if (below(4) == 0) out += one_of({"?", "*", "+", "{2}", "{0,2}", "{1,}", "+?"});
        }
        return below(4) == 0 ? out + "|" + (below(8) == 0 ? "" : pattern(depth - 1)) : out;
    }

    std::string line() {
        std::string out;
        for (std::size_t parts = below(below(20) == 0 ? 60 : 8); parts > 0; --parts) {
            out += below(40) == 0 ? one_of({"\xec", "\xc3", "\u017F", "\u212A", "\u00e9", "\u00c9", "\u4f60", "\uFFFD",
                                            "т", "Т", "ᲄ", "ß", "ẞ"})
                                  : one_of({"a", "b", "ab", "AB", "k", "K", "s", "c", "ask", " ", "1", "-", "@", "`"});
        }
        return out;
    }

    std::string ending() { return one_of({"\n", "\n", "\r\n", "\r"}); }

private:
    std::string one_of(std::initializer_list<const char*> choices) { return choices.begin()[below(choices.size())]; }

    std::string term(int depth) {
        switch (below(depth > 0 ? 7 : 6)) {
            case 0: return one_of({".", "\\w", "\\s", "\\d", "\\W", "[^a]", "[a-z]", "\\pL", "\\C", "[^\\s\\S]"});
            case 1: return one_of({"^", "$", "\\b", "\\B", "\\A", "\\z", "\\n", "\\r", "[ab]", "[Kk]", "[a\u00e9]"});
            case 2:
                return one_of({"\u00e9", "\u00c9", "\u017F", "\u212A", "\u4f60", "\uFFFD", "т", "ᲄ", "ẞ", "\\\\x", "ec",
                               "\\Qa-\\E"});
            case 6: return one_of({"(", "(?:", "(?i:", "(|"}) + pattern(depth - 1) + ")";
            default: return one_of({"a", "b", "ab", "AB", "k", "S", "c", "ask", " ", "1", "-", "@"});
        }
    }

    std::mt19937 random_{1};
};

bool matches_plainly(std::string_view line, const RE2& expression) {
    return RE2::PartialMatch(std::string(line), expression) || RE2::PartialMatch(text::valid_utf8(line), expression) ||
           RE2::PartialMatch(text::spelled_utf8(line), expression);
}

bool prefilter_passes(std::string_view pattern, std::string_view line) {
    const files::prefilter filter(pattern);
    return files::prefilter::pass(filter, line).next(0) == 0;
}

TEST_CASE("a needle is found where a plain search finds it, with or without AVX2") {
    grep_samples samples;
    for (int round = 0; round < 2000; ++round) {
        std::string sought = samples.line().substr(0, samples.below(8)) + "k";
        std::erase_if(sought, [](char byte) { return static_cast<unsigned char>(byte) >= 0x80; });
        std::string searched;
        for (std::size_t lines = samples.below(30); lines > 0; --lines) searched += samples.line();
        const std::size_t from = samples.below(searched.size() + 1);
        const std::string lower = boost::to_lower_copy(sought);
        const std::size_t expected = boost::to_lower_copy(searched).find(lower, from);
        REQUIRE(files::needle(lower).find(searched, from) == expected);
        REQUIRE(files::needle(lower).find_portably(searched, from) == expected);
    }
}

TEST_CASE("a group finds one of its needles, and passes over none") {
    std::mt19937 random(1);
    const auto letters = [&](std::size_t count, std::string_view alphabet) {
        std::string out(count, ' ');
        for (char& letter : out) letter = alphabet[random() % alphabet.size()];
        return out;
    };
    std::size_t far_finds = 0;
    for (int round = 0; round < 2000; ++round) {
        std::vector<std::string> words(1 + random() % 16);
        const std::size_t shortest = 1 + random() % 5;
        for (std::string& word : words) word = letters(shortest + random() % 5, "aeqz 1\xE4");
        const files::needle_group group({words.begin(), words.end()});
        // A copy of the exact size, so that a sanitizer sees any read past its end.
        const std::string text = letters(random() % 300, "aAeqQz 1!\xE4\xC4") + words[0].substr(0, random() % 10);
        const std::vector<char> bytes(text.begin(), text.end());
        const std::string lower = boost::to_lower_copy(text);
        const std::size_t from = random() % (text.size() + 1);
        const std::size_t found = group.find({bytes.data(), bytes.size()}, from);
        for (const std::string& word : words) REQUIRE(lower.substr(0, found).find(word, from) == std::string::npos);
        if (found == std::string::npos) continue;
        REQUIRE(found >= from);
        REQUIRE(std::ranges::any_of(words, [&](const auto& word) { return lower.substr(found).starts_with(word); }));
        far_finds += found > from + 40 ? 1 : 0;
    }
    CHECK(far_finds > 200);
}

TEST_CASE("a search that nearly fits at every place gives up, and leaves the line to RE2") {
    const std::string line(10'000, 'z');
    CHECK(files::needle("zzzzze").find(line, 0) < 200);
    CHECK(files::needle_group({files::needle("zzzzze"), files::needle("zzzzzt")}).find(line, 0) < 200);
    for (const char* pattern : {"zzzzze", "zzzzze|zzzzzt|zzzzza"}) {
        const files::line_matcher matcher(pattern);
        CHECK(matcher.unmatched_start(fmt::format("{0}\r\n{0}\n{0}e\n", line)).size() == 2 * line.size() + 3);
    }
}

TEST_CASE("the prefilter passes each word of a long alternation, and no other") {
    for (const int count : {2, 3, 16, 17, 19, 30}) {
        std::vector<std::string> words(count);
        for (int i = 0; i < count; ++i) words[i] = fmt::format("{0}w{0}q", i + 10);
        const std::string pattern = fmt::to_string(fmt::join(words, "|"));
        const std::string gap(70, '.');
        for (const std::string& word : words) CHECK(prefilter_passes(pattern, fmt::format("{0}{1}{0}", gap, word)));
        CHECK_FALSE(prefilter_passes(pattern, fmt::format("{0}10w11q{0}", gap)));
    }
}

TEST_CASE("the prefilter passes each of many alternatives that share their words") {
    grep_samples samples;
    const std::array words{"name", "user", "id", "put"};
    for (int round = 0; round < 300; ++round) {
        std::vector<std::string> alternatives(10 + samples.below(15));
        for (std::string& one : alternatives) {
            for (std::size_t count = 2 + samples.below(3); count > 0; --count)
                one += fmt::format("{}.*", words[samples.below(words.size())]);
        }
        const std::string pattern = fmt::to_string(fmt::join(alternatives, "|"));
        CAPTURE(pattern);
        const files::prefilter filter(pattern);
        for (const std::string& line : alternatives) REQUIRE(files::prefilter::pass(filter, line).next(0) == 0);
    }
}

TEST_CASE("a line is ordinary if it is UTF-8 without a long s or a kelvin sign, wherever it lies") {
    // The bytes at which UTF-8's rules change, and those of the two letters.
    const std::string_view edges =
        "a\x80\x84\x8F\x90\x9F\xA0\xAA\xBF\xC0\xC1\xC2\xC5\xDF\xE0\xE2\xED\xEF\xF0\xF1\xF4\xF5\xFF";
    const std::size_t count = edges.size();
    std::size_t wrong = 0;
    std::size_t ordinary = 0;
    for (std::size_t n = 0; n < count * count * count * count; ++n) {
        const std::string line{edges[n % count], edges[n / count % count], edges[n / count / count % count],
                               edges[n / count / count / count]};
        const bool is_ordinary = text::is_utf8(line) && !contains(line, "\u017F") && !contains(line, "\u212A");
        const std::string before(n % 521, '\n');
        const std::string lines = before + line + std::array{"", "\r\n", "\né"}[n % 3] + std::string(n % 3 * 150, 'x');
        for (const auto start_of : {files::ordinary_start, files::ordinary_start_portably}) {
            const std::size_t size = start_of(lines).size();
            const bool is_right =
                is_ordinary ? size == lines.size() : size <= before.size() && size + 256 > before.size();
            wrong += is_right ? 0 : 1;
        }
        ordinary += is_ordinary ? 1 : 0;
    }
    CHECK(wrong == 0);
    CHECK(ordinary > 2000);
}

TEST_CASE("the ordinary lines end just before a character that is cut short, at any length") {
    for (std::size_t size = 1; size < 600; ++size) {
        const std::string before(size, '\n');
        for (const char* cut : {"\xC3", "\xE2\x82", "\xF0\x9F\x98"}) {
            CHECK(files::ordinary_start(before + cut).size() == size);
            CHECK(files::ordinary_start_portably(before + cut).size() == size);
        }
    }
}

TEST_CASE("the prefilter rules out a line that lacks a needed literal") {
    CHECK_FALSE(prefilter_passes("needle", "needl e"));
    CHECK_FALSE(prefilter_passes("(?i)task list", "task lost"));
    CHECK_FALSE(prefilter_passes("one|two|three", "four"));
    CHECK_FALSE(prefilter_passes(R"(\bclass\s+\w+Name\b)", "class Other"));
    CHECK_FALSE(prefilter_passes(R"(\bclass\s+\w+Name\b)", "struct FileName"));
    CHECK_FALSE(prefilter_passes("\u4f60\u597d", "\u4f60 \u597d"));
    CHECK_FALSE(prefilter_passes("\u00e9", "e"));
    CHECK_FALSE(prefilter_passes("Müller", "caller é"));
    CHECK_FALSE(prefilter_passes("нет слов", "есть слово"));
    // These letters are too far apart for their cases to be looked up.
    CHECK(prefilter_passes(R"(é\x{10FFFF})", "other"));
    CHECK(prefilter_passes(R"(needle|\w+)", "other"));
}

TEST_CASE("the prefilter passes each case of a character beyond ASCII") {
    for (const auto& [pattern, line] : {std::pair{"(?i)\u00e9t\u00e9", "\u00c9T\u00c9"},
                                        {"\u0416", "\u0416"},
                                        {"(?i)\u00df", "\u1E9E"},
                                        {"(?i)\u24d0", "\u24b6"},
                                        {"\u2167", "\u2167"}})
        CHECK(prefilter_passes(pattern, line));
}

TEST_CASE("the prefilter passes every character that RE2 takes for a case of another") {
    std::vector<std::string> letters;
    const RE2 cased(R"([\p{Lu}\p{Ll}\p{Lt}\p{Nl}\x{345}\x{24B6}-\x{24E9}])");
    for (char32_t number = 0x80; number < 0x20000; ++number) {
        if (number == 0x17F || number == 0x212A || (number >= 0xD800 && number < 0xE000)) continue;
        const std::string letter = boost::locale::conv::utf_to_utf<char>(&number, &number + 1);
        if (RE2::FullMatch(letter, cased)) letters.push_back(letter);
    }
    const std::string all = fmt::to_string(fmt::join(letters, ""));
    std::size_t pairs = 0;
    for (const std::string& letter : letters) {
        CAPTURE(letter);
        CHECK(prefilter_passes(letter, letter));
        const RE2 any_case(fmt::format("(?i)({})", letter));
        const files::prefilter filter(any_case.pattern());
        std::string other;
        for (re2::StringPiece rest(all); RE2::FindAndConsume(&rest, any_case, &other); ++pairs)
            CHECK(files::prefilter::pass(filter, other).next(0) == 0);
    }
    CHECK(pairs > 6000);
}

TEST_CASE("grep's shortcuts pass over no line that the plain expression matches") {
    grep_samples samples;
    std::size_t passed_over = 0;
    std::size_t matched = 0;
    for (int round = 0; round < 2000; ++round) {
        const std::string pattern = samples.pattern();
        const RE2 expression(pattern, RE2::Quiet);
        if (!expression.ok()) continue;
        CAPTURE(pattern);
        const files::line_matcher matcher(pattern);
        std::string content;
        for (int i = 0; i < 40; ++i) content += samples.line() + samples.ending();
        content += samples.line();
        for (std::string_view rest = content; !rest.empty();) {
            const std::size_t unmatched = matcher.unmatched_start(rest).size();
            const std::string_view whole_line = files::take_line(rest);
            const std::string line(files::without_ending(whole_line));
            CAPTURE(line);
            const bool is_match = matches_plainly(line, expression);
            REQUIRE(matcher.matches({line, true, true}) == is_match);
            REQUIRE((unmatched == 0 || unmatched >= whole_line.size()));
            REQUIRE_FALSE((unmatched > 0 && is_match));
            // A search from an earlier line must not have reached past a match either.
            for (auto ahead = rest.substr(0, unmatched - std::min(unmatched, whole_line.size())); !ahead.empty();)
                REQUIRE_FALSE(matches_plainly(files::without_ending(files::take_line(ahead)), expression));
            if (unmatched > 0) rest.remove_prefix(unmatched - whole_line.size());
            passed_over += unmatched > 0 ? 1 : 0;
            matched += is_match ? 1 : 0;
        }
    }
    CHECK(passed_over > 3000);
    CHECK(matched > 3000);
}

TEST_CASE_FIXTURE(file_fixture, "grep keeps line numbers and context across the lines that it passes over") {
    grep_samples samples;
    for (std::size_t round = 0; round < 12; ++round) {
        // No line is empty, so that no CR and LF of two lines make one ending.
        std::vector<std::string> lines(12'000);
        std::string content;
        for (std::string& line : lines) {
            line = samples.below(2000) == 0 ? "Needle" : "x" + samples.line().substr(0, 100);
            content += line + samples.ending();
        }
        work.write("a", content);
        const std::size_t round_match = std::array<std::size_t, 3>{0, 2, 15}[round % 3];
        std::string expected;
        for (std::size_t at = 0, last_shown = 0; at < lines.size(); ++at) {
            const auto near = std::span(lines).first(std::min(lines.size(), at + round_match + 1));
            if (std::ranges::count(near.subspan(at - std::min(at, round_match)), "Needle") == 0) continue;
            if (round_match > 0 && !expected.empty() && at > last_shown + 1) expected += "--\n";
            expected += fmt::format("a{0}{1}{0}{2}\n", lines[at] == "Needle" ? ':' : '-', at + 1,
                                    files::displayable(lines[at]));
            last_shown = at;
        }
        for (const char* pattern : {"Needle", "^[L-Z][d-z]{5}$"})
            CHECK(call("grep", {{"pattern", pattern}, {"context", round_match}}) == expected);
    }
}

TEST_CASE_FIXTURE(file_fixture, "grep counts a CRLF once, and masks a secret, wherever a step or a chunk ends") {
    for (const std::size_t edge : {std::size_t{16} << 10U, files::chunk_size}) {
        for (std::size_t shift = 0; shift < 40; ++shift) {
            const std::size_t blank_lines = edge / 2 - 18;
            work.write(
                "a", std::string(shift, 'x') + repeated("\r\n", blank_lines) + secret + "\r\nend" + repeated("\n", 99));
            CHECK(grep("sk-0|masked|end") ==
                  fmt::format("a:{}:[masked]\na:{}:end\n", blank_lines + 1, blank_lines + 2));
        }
    }
}

}  // namespace
}  // namespace whilst::test
