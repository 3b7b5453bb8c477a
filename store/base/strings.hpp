#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Small steps of parsing. They know only ASCII, whatever the host's locale.
namespace whilst::text {

std::string lower_case(std::string_view text);

/// `text` without the white space at its ends.
std::string_view strip(std::string_view text);

inline bool is_blank(std::string_view text) {
    return strip(text).empty();
}

inline bool is_control_byte(char byte) {
    return static_cast<unsigned char>(byte) < ' ' || byte == '\x7f';
}

/// A letter, a digit, `-` or `_`.
inline bool is_name_character(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           byte == '_' || byte == '-';
}

/// `1 job`, `2 jobs`.
std::string counted(std::uint64_t count, std::string_view noun);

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

/// Splits a stream into its lines, however it was cut.
class line_splitter {
public:
    explicit line_splitter(std::size_t longest) : longest_(longest) {}

    struct line {
        std::string text;
        bool is_oversized = false;  ///< It is given, empty, as soon as that is known, and its rest is skipped.
        std::size_t number = 0;     ///< From 1.
    };
    /// The lines that `bytes` complete, apart from blank ones.
    std::vector<line> feed(std::string_view bytes);
    std::size_t open_number() const { return open_.number; }

private:
    std::size_t longest_;
    line open_{.number = 1};
};

/// Nothing unless all of `text` is a decimal number that fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
    Number number{};
    const auto* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, number);
    return parsed.ec == std::errc{} && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

}  // namespace whilst::text
