#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst run`. Gives an exit status. A mistake in the configuration is found before any state is written.
int run_task(const invocation& asked);

}  // namespace whilst::cli
