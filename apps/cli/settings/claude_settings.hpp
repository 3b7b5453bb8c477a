#pragma once

#include "apps/cli/settings/policy_settings.hpp"

namespace whilst::cli {

/// What a settings file of Claude Code's means here. A mistake in it that leaves the rest clear is only named.
file_policy claude_policy_of(const settings_file& file, const agent_options& agent);

}  // namespace whilst::cli
