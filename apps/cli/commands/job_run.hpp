#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// `whilst jobs run`: submits a command as a job of no conversation, prints its handle and leaves it running.
int run_job_command(const invocation& asked);

}  // namespace whilst::cli
