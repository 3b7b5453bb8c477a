#pragma once

#include "apps/cli/settings/configuration.hpp"

#include <whilst/mcp.hpp>

namespace whilst::cli {

/// A file's `mcpServers`. A mistake in one server is that server's `problem`, so the others still run.
std::vector<mcp_server_options> servers_in(const settings_file& file);

/// Null if there are no servers.
std::shared_ptr<mcp_client> make_mcp_client(const workspace& home, std::vector<mcp_server_options> servers,
                                            const configuration& settings, problem_handler on_problem);

}  // namespace whilst::cli
