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

/// Shorter ones are not masked, since they would match ordinary words.
inline constexpr std::size_t shortest_secret = 16;

bool is_utf8(std::string_view bytes);

/// Replaces each invalid sequence with U+FFFD.
std::string valid_utf8(std::string_view bytes);

/// Spells out each byte that is not UTF-8, as in `\xf1`.
std::string spelled_utf8(std::string_view bytes);

/// The longest start, or end, of `text` within `limit` bytes that splits no character.
std::string_view head(std::string_view text, std::size_t limit);
std::string_view tail(std::string_view text, std::size_t limit);

/// The same, but cut between lines or, if that would lose half of the room, between words. Whoever filters the text
/// afterwards then finds no half of what they look for.
std::string_view head_lines(std::string_view text, std::size_t limit);
std::string_view tail_lines(std::string_view text, std::size_t limit);

/// Drops a last character whose remaining bytes have yet to arrive.
std::string_view whole_characters(std::string_view bytes);

/// `text` if it is within `limit` bytes. Otherwise its two ends, round a line which says that the rest is in `file`.
std::string keep_ends(std::string_view text, std::size_t limit, std::string_view file = {});

/// Shares `budget` bytes among texts of the given sizes: short ones stay whole, and long ones split the rest evenly.
std::vector<std::size_t> share_budget(std::span<const std::size_t> sizes, std::size_t budget);

enum class masking {
    shorten,
    keep_length,  ///< Pads with stars, so that offsets still hold.
};

/// Replaces each secret with `[masked]`.
std::string mask(std::string text, std::span<const std::string> secrets, masking how = masking::shorten);

struct output_source {
    bool has_terminal = false;
    std::string_view file{};  ///< Where all of the output is, if anywhere.
};

/// A command's output as valid UTF-8, without colours. A carriage return or a move of the cursor ends a line, and a run
/// of over ten such lines keeps three at each end. Other control characters are spelled out.
/// The output of a command that has a terminal is drawn as that would show it.
std::string plain(std::string_view bytes, output_source source = {});

/// Spells out control characters other than newline and tab, so that `text` cannot drive a terminal or hide in one.
std::string printable(std::string_view text);

}  // namespace whilst::text
