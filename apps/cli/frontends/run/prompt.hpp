#pragma once

#include "apps/cli/settings/command_line.hpp"
#include "apps/cli/terminal/console.hpp"

namespace whilst::cli {

/// The first message of a run: the argument, then whatever is piped to stdin. Throws `usage_error`.
awaitable<std::string> gather_prompt(const invocation& asked, console& screen);

}  // namespace whilst::cli
