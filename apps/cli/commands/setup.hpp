#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// Asks for a provider, a key and a model, tries them, and saves them. Gives the exit status.
int run_setup_command(const invocation& asked);

/// Offers that if no model is configured at all. It needs a terminal.
void offer_setup(const invocation& asked);

}  // namespace whilst::cli
