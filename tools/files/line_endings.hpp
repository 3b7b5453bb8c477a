#pragma once

#include <string>
#include <string_view>

/// LF, CRLF and a lone CR each end a line.
namespace whilst::tools::files {

/// The length of the first line with its ending, or `npos` if it has none.
std::size_t end_of_line(std::string_view text);
/// Where the line starts that has the byte at `at`, in its text or its ending. `at` may be the size of `text`.
std::size_t start_of_line(std::string_view text, std::size_t at);
std::size_t count_endings(std::string_view text);
/// The last `count` lines of `text`, or all if it has fewer.
std::string_view last_lines(std::string_view text, std::size_t count);
/// Removes the first line from `text`, and gives it with its ending.
std::string_view take_line(std::string_view& text);

std::string_view without_ending(std::string_view line);
std::string_view ending_of(std::string_view line);

/// Each ending as LF.
std::string with_lf(std::string_view text);

/// `content`, whose LFs have become the endings that `old` uses. Where `old` mixes them, a line that was there keeps
/// its own and a new one follows the line before, unless `content` has endings of its own to say otherwise.
std::string with_endings_of(std::string_view old, std::string_view content);

}  // namespace whilst::tools::files
