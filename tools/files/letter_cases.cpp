#include "tools/files/letter_cases.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

namespace whilst::tools::files {
namespace {

/// Enough for Latin, Greek and Cyrillic together, and searched in under a millisecond.
constexpr utf8proc_int32_t widest_range = 0x4000;

struct character {
    std::string_view bytes;
    /// Negative for a byte that is not UTF-8.
    utf8proc_int32_t number = -1;
};

character take_character(std::string_view& text) {
    character first;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &first.number);
    first.bytes = text.substr(0, size > 0 ? static_cast<std::size_t>(size) : 1);
    text.remove_prefix(first.bytes.size());
    return first;
}

std::string encoded(utf8proc_int32_t number) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    return {bytes.begin(), bytes.begin() + utf8proc_encode_char(number, bytes.data())};
}

/// Chinese and most other scripts have no cases, and so need no search for them.
bool may_have_cases(utf8proc_int32_t number) {
    const utf8proc_category_t category = utf8proc_category(number);
    // A character that is newer than these tables may have cases in RE2's.
    return category == UTF8PROC_CATEGORY_CN || category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LU ||
           utf8proc_toupper(number) != number || utf8proc_tolower(number) != number;
}

/// Every character from the least that `one_character` matches to the greatest.
std::optional<std::string> characters_in_range_of(const RE2& one_character) {
    std::string least;
    std::string greatest;
    if (!one_character.PossibleMatchRange(&least, &greatest, 8)) return std::nullopt;
    const auto number_of = [](std::string_view bytes) { return take_character(bytes).number; };
    const utf8proc_int32_t first = number_of(least);
    const utf8proc_int32_t last = number_of(greatest);
    if (first < 0 || last < first || last - first > widest_range) return std::nullopt;
    std::string all;
    for (auto number = first; number <= last; ++number) all += encoded(number);
    return all;
}

}  // namespace

std::string upper_case_of_same_size(std::string_view text) {
    std::string out;
    while (!text.empty()) {
        const character next = take_character(text);
        const std::string upper = next.number < 0 ? "" : encoded(utf8proc_toupper(next.number));
        out += upper.size() == next.bytes.size() ? upper : next.bytes;
    }
    return out;
}

std::optional<std::vector<std::string>> further_cases(std::string_view text) {
    std::string letters;
    for (std::string_view rest = text; !rest.empty();) {
        const character next = take_character(rest);
        if (next.number >= 0x80 && may_have_cases(next.number) && letters.find(next.bytes) == std::string::npos)
            letters += next.bytes;
    }
    std::vector<std::string> further;
    if (letters.empty()) return further;
    // RE2 does not show its table of cases, and utf8proc's may be of another Unicode version, so RE2 is asked.
    const RE2 any_case(fmt::format("(?i)([{}])", letters));
    const std::string known = letters + upper_case_of_same_size(letters);
    const auto candidates = characters_in_range_of(any_case);
    if (!candidates) return std::nullopt;
    std::string found;
    for (re2::StringPiece rest(*candidates); RE2::FindAndConsume(&rest, any_case, &found);) {
        if (known.find(found) == std::string::npos) further.push_back(found);
    }
    return further;
}

}  // namespace whilst::tools::files
