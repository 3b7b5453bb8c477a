#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>

/// Small steps of parsing. They know only ASCII, whatever the host's locale.
namespace whilst::text {

std::string lower_case(std::string_view text);

/// `text` without the white space at its ends.
std::string_view strip(std::string_view text);

/// Strips `text`, and makes each run of white space or control characters in it one space.
std::string one_line(std::string_view text);

inline std::string_view without_utf8_mark(std::string_view text) {
    return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

/// Removes the first field and its separator from `text`, and gives the field.
inline std::string_view take_field(std::string_view& text, char separator) {
    const auto field = text.substr(0, text.find(separator));
    text.remove_prefix(std::min(text.size(), field.size() + 1));
    return field;
}

/// Nothing unless all of `text` is a decimal number that fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, number);
    return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

}  // namespace whilst::text
