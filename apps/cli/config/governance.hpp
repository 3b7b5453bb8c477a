#pragma once

#include "config/command_line.hpp"
#include "config/configuration.hpp"

#include <whilst/agent.hpp>

namespace whilst::cli {

/// Gives an agent, which has its tools, the rules, hooks and added folders of the flags and settings, and an audit log.
/// Returns lines for stderr about what is ignored. Throws `usage_error`.
std::vector<std::string> govern(agent_options& options, const configuration& settings, const invocation& asked);

}  // namespace whilst::cli
