#pragma once

#include "apps/cli/terminal/columns.hpp"

namespace whilst::cli {

/// Lays out whole blocks of Markdown in rows of at most `width` columns. HTML and underscores stay as they were typed,
/// since in talk about code they are seldom markup. A link is its text and then its address.
std::vector<styled_text> render_markdown(std::string_view source, std::size_t width);

}  // namespace whilst::cli
