#pragma once

#include "apps/cli/settings/command_line.hpp"

namespace whilst::cli {

/// Says what is in force in the workspace, and where each thing came from. It asks no model and shows no secret.
int run_doctor_command(const invocation& asked);

}  // namespace whilst::cli
