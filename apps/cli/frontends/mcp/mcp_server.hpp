#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst mcp`: serves `shell` and the job tools on stdio. Gives an exit status.
int run_mcp_server(const invocation& asked);

}  // namespace whilst::cli
