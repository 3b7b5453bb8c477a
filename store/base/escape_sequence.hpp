#pragma once

#include <algorithm>
#include <charconv>
#include <string_view>

namespace whilst::text {

inline constexpr char escape = '\x1b';

/// What follows an escape character, by ECMA-48.
struct escape_sequence {
    std::size_t length = 0;  ///< 0 if it is no sequence that programs print, and so is text.
    char command = 0;        ///< The last byte of a control sequence, or what a shorter sequence amounts to.
    unsigned short argument = 0;
};

inline escape_sequence read_escape(std::string_view rest) {
    const auto is_among = [&](std::size_t at, std::string_view bytes) {
        return at < rest.size() && bytes.find(rest[at]) != std::string_view::npos;
    };
    if (is_among(0, "[")) {
        const std::size_t end = rest.find_first_not_of("0123456789:;<=>?!$ ", 1);
        if (end == std::string_view::npos || rest[end] < '@' || rest[end] > '~') return {};
        escape_sequence found{end + 1, rest[end]};
        std::from_chars(rest.data() + 1, rest.data() + end, found.argument);
        return found;
    }
    if (is_among(0, "]P_")) {
        // A string that is not closed on its line is text behind a stray escape.
        const std::size_t end = rest.find_first_of("\a\x1b\r\n");
        if (is_among(end, "\a")) return {end + 1};
        return {is_among(end, "\x1b") && is_among(end + 1, "\\") ? end + 2 : 0};
    }
    if (is_among(0, "()") && is_among(1, "0AB")) return {2};
    if (is_among(0, "8M")) return {1, rest[0] == 'M' ? 'A' : 'u'};
    return {is_among(0, "7=>") ? 1U : 0U};
}

/// The lines that a terminal would show: a line that was redrawn keeps its last state. `valid` is UTF-8.
std::string drawn(std::string_view valid);

}  // namespace whilst::text
