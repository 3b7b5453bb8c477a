#pragma once

#include "config/command_line.hpp"
#include "config/configuration.hpp"

#include <whilst/agent.hpp>

namespace whilst::cli {

struct governance {
    bool allows_something = false;  ///< An allow rule is in force.
    std::string warning;            ///< A line for stderr, if something is ignored for want of trust.
};

/// Gives an agent, which has its tools, the rules and hooks of the flags and settings, and an audit log. It writes
/// nothing. Throws `usage_error`.
governance govern(agent_options& options, const configuration& settings, const invocation& asked);

}  // namespace whilst::cli
