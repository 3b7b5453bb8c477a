#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>

namespace whilst::cli {

using named_values = std::map<std::string, std::string, std::less<>>;

/// The values that the text of a `.env` file gives to `names`. The file is usually another program's too, so only a
/// broken line that sets one of `names` is a `usage_error`. `$NAME` is never expanded: that would let a workspace
/// help itself to a key from outside.
named_values parse_dotenv(std::string_view text, std::span<const std::string_view> names);

/// Why such a value cannot be what its writer meant. Empty if it can.
std::string_view flaw_in_dotenv_value(std::string_view value);

}  // namespace whilst::cli
