#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whilst::tools::files {

/// `text` with each letter in upper case, where that takes as many bytes.
std::string upper_case_of_same_size(std::string_view text);

/// What `(?i)` takes for the letters of `text` beyond ASCII, apart from themselves and `upper_case_of_same_size`: `ς`
/// for `σ`, or `ẞ` for `ß`. `nullopt` if they lie so far apart in Unicode that to find out would hold the loop.
std::optional<std::vector<std::string>> further_cases(std::string_view text);

}  // namespace whilst::tools::files
