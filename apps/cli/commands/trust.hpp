#pragma once

#include "config/command_line.hpp"
#include "config/settings_file.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::cli {

/// Whether the user has trusted this exact content in this workspace.
bool is_trusted(const settings_file& file, const storage& place);

/// `whilst trust`.
int run_trust_command(const invocation& asked);

}  // namespace whilst::cli
