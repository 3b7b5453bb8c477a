#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst acp`: the agent for editors, on stdio. Gives an exit status.
int run_acp_agent(const invocation& asked);

}  // namespace whilst::cli
