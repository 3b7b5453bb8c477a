#pragma once

#include <string>
#include <string_view>

namespace whilst::tools::files {

/// The hunks of a unified diff, for a person to read. A long one is cut, and says how much is left out.
std::string line_diff(std::string_view before, std::string_view after);

}  // namespace whilst::tools::files
