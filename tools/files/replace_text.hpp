#pragma once

#include <whilst/async.hpp>

#include <string>
#include <string_view>

namespace whilst::tools::files {

struct text_edit {
    std::string_view old_text;
    std::string_view new_text;
    bool replace_all = false;
};

struct edited_text {
    std::string content;
    std::size_t replacements = 0;
};

/// Applies `edit` to a file's text. All line endings match each other; a line keeps the ending that it had, and a new
/// line takes that of its neighbour. Throws `text_not_found`, `text_not_unique` or `invalid_arguments`.
edited_text replace_text(std::string_view content, const text_edit& edit);
/// The same, in slices between which the loop runs.
awaitable<edited_text> replace_text_paced(std::string_view content, text_edit edit);

}  // namespace whilst::tools::files
