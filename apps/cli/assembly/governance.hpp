#pragma once

#include "apps/cli/settings/command_line.hpp"
#include "apps/cli/settings/configuration.hpp"
#include "apps/cli/settings/policy_settings.hpp"

#include <whilst/agent.hpp>
#include <whilst/mcp.hpp>

namespace whilst::cli {

struct governance {
    std::vector<rule> rules;
    std::vector<std::string> hooks;     ///< A line for each, with its source.
    std::vector<std::string> warnings;  ///< Lines for stderr about what is ignored.
    confinement_options sandbox;
    std::vector<mcp_server_options> servers;
    std::map<std::string, cluster_setting> clusters;
    std::string mode_source;  ///< Empty if nothing has chosen one.
};

/// Gives an agent, which has its tools, the rules, hooks and added folders of the flags and settings, and an audit log.
/// Throws `usage_error`.
governance govern(agent_options& options, const configuration& settings, const invocation& asked);

/// Gives the agent the configured executors, and its shell the means to use them.
void add_executors(const asio::any_io_executor& executor, agent_options& options, const governance& in_force);

}  // namespace whilst::cli
