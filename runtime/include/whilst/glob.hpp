#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whilst {

/// A pattern for a whole relative path.
///
/// `*`, `?` and classes such as `[a-z]`, `[!0-9]` or `[[:upper:]]` match within one name, a leading dot included.
/// A name that is just `**` matches any number of folders, or at the end all that is inside. `{a,b}` gives
/// alternatives, and `\` makes the next character ordinary, as is a bracket or brace that is never closed.
/// A name such as `[id].tsx` also matches as it is written.
///
/// Matching takes no memory, and time at worst in proportion to the length of the path times that of the alternatives.
class glob_pattern {
public:
    /// `.gitignore` has no alternatives, and tries no name as it is written.
    enum class braces { alternatives, literal };

    /// Throws `invalid_arguments` for more than 4,096 bytes or 256 alternatives.
    explicit glob_pattern(std::string_view pattern, braces syntax = braces::alternatives);

    bool matches(std::string_view path) const;
    /// False if no path inside `folder` can match, so that a search need not enter it.
    bool may_match_inside(std::string_view folder) const;

private:
    /// Each is a list of patterns for one name.
    std::vector<std::vector<std::string>> alternatives_;
    bool tries_as_written_;
};

}  // namespace whilst
