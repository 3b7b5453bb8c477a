#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst conversations`, which needs no model. Gives an exit status.
int run_conversations_command(const invocation& asked);

}  // namespace whilst::cli
