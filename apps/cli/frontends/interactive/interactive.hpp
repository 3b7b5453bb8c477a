#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst` with no command. Gives an exit status, or throws `usage_error` before any state is written.
int run_interactively(const invocation& asked);

}  // namespace whilst::cli
