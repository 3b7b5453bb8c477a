#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whilst {

/// The patterns that each `{a,b}` stands for, in bash's order. Backslashes are obeyed and kept. Gives nothing if there
/// would be over `most`, so the work is in proportion to `most` times the pattern's length.
std::optional<std::vector<std::string>> expand_braces(std::string_view pattern, std::size_t most);

}  // namespace whilst
