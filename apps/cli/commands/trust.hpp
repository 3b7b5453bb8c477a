#pragma once

#include "apps/cli/settings/command_line.hpp"
#include "apps/cli/settings/settings_file.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::cli {

/// `whilst trust`.
int run_trust_command(const invocation& asked);

}  // namespace whilst::cli
