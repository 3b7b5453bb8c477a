#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst jobs`, which needs no model. Gives an exit status.
int run_jobs_command(const invocation& asked);

}  // namespace whilst::cli
