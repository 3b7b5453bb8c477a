#pragma once

#include "apps/cli/terminal/console.hpp"

/// Fits text to a terminal's columns, by whole characters as people see them.
namespace whilst::cli {

/// The length in bytes of the first character, with the marks that are joined to it. 0 only for no text.
std::size_t first_character(std::string_view text);
std::size_t last_character(std::string_view text);

std::size_t columns_of(std::string_view text);
std::size_t columns_of(const styled_text& text);

enum class breaking { anywhere, at_words };

/// Makes `text` printable and breaks it into rows of at most `width` columns, with spaces for tabs. There is always
/// one.
std::vector<styled_text> wrap(const styled_text& text, std::size_t width, breaking where);

/// Wraps at words within `width`, with `label` before the first row and as much space before the others.
std::vector<styled_text> wrap_beside(const styled_piece& label, const styled_text& text, std::size_t width);

/// The first row, which ends in an ellipsis if there was more.
styled_text cut(const styled_text& text, std::size_t width);

}  // namespace whilst::cli
