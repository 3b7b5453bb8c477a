#pragma once

#include "config/command_line.hpp"
#include "config/settings_file.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::cli {

/// `whilst trust`.
int run_trust_command(const invocation& asked);

}  // namespace whilst::cli
