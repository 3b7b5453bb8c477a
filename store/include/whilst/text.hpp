#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

/// Makes other programs' bytes fit to send to a model or to show to a person.
namespace whilst::text {

/// The most bytes of one result that a model is sent.
inline constexpr std::size_t result_limit = 30'000;

/// Replaces each invalid sequence with U+FFFD.
std::string valid_utf8(std::string_view bytes);

/// The longest start, or end, of `text` within `limit` bytes that splits no character.
std::string_view head(std::string_view text, std::size_t limit);
std::string_view tail(std::string_view text, std::size_t limit);

/// Drops a last character whose remaining bytes have yet to arrive.
std::string_view whole_characters(std::string_view bytes);

/// `text` if it is within `limit` bytes. Otherwise its two ends, round a line which says that the rest is in `file`.
std::string keep_ends(std::string_view text, std::size_t limit, std::string_view file = {});

/// Shares `budget` bytes among texts of the given sizes: short ones stay whole, and long ones split the rest evenly.
std::vector<std::size_t> share_budget(std::span<const std::size_t> sizes, std::size_t budget);

enum class masking {
    shorten,
    keep_length,  ///< Pads with a character that `plain` drops, so that offsets still hold.
};

/// Replaces each secret of 16 characters or more. Shorter ones would match ordinary words.
std::string mask(std::string text, std::span<const std::string> secrets, masking how = masking::shorten);

/// The lines that a terminal would show for `bytes`, as valid UTF-8: escape sequences are dropped, and a line that was
/// redrawn keeps its last state.
std::string plain(std::string_view bytes);

/// Spells out control characters other than newline and tab, so that `text` cannot drive a terminal or hide in one.
std::string printable(std::string_view text);

}  // namespace whilst::text
