#pragma once

#include "tools/files/prefilter.hpp"

#include <re2/re2.h>

#include <optional>
#include <string>

namespace whilst::tools::files {

/// Some of a line, without its ending.
struct line_window {
    std::string_view text;
    bool starts_line;
    bool ends_line;

    /// Whether the window is a whole line that is shown uncut.
    bool is_short() const;
    std::string excerpt(std::size_t match_at) const;
};

/// Matches an RE2 pattern against each line on its own.
class line_matcher {
public:
    /// Throws `invalid_arguments` if the pattern is too long or not valid.
    explicit line_matcher(std::string_view pattern);

    bool matches(line_window window) const;
    /// Where the first match in `window` starts. In a line that is shown whole, that does not matter, and is 0.
    std::optional<std::size_t> find(line_window window) const;

    /// Leading lines of `lines`, none of which matches. The line after them may or may not.
    std::string_view unmatched_start(std::string_view lines) const;

private:
    std::string_view unmatched_by_literals(std::string_view lines) const;
    std::string_view unmatched_by_one_search(std::string_view lines) const;

    RE2 expression_;
    prefilter literals_;
    /// The pattern as it applies to many lines at once, for when `literals_` is of no use.
    std::optional<RE2> across_lines_;
};

}  // namespace whilst::tools::files
