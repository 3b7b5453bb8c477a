#pragma once

#include "apps/cli/settings/command_line.hpp"
#include "apps/cli/settings/configuration.hpp"

#include <whilst/agent.hpp>
#include <whilst/http_model.hpp>
#include <whilst/mcp.hpp>
#include <whilst/tools/checkpoints.hpp>
#include <whilst/tools/context.hpp>

/// The one place where configuration becomes an agent's options. These throw `usage_error`.
namespace whilst::cli {

class host;

/// Where the parts of a choice of model came from, for people.
struct model_sources {
    std::string address;
    std::string key;
    std::string model;
};

/// Which model to ask, where, and with which key. Everything that is missing is named in one message.
http_model_options choose_model(const configuration& settings, model_sources* sources = nullptr);

/// False if there is no sign of any attempt to configure one.
bool names_a_model(const configuration& settings);

/// The options for a provider that `whilst setup` saves, with the connection's from `settings`.
http_model_options options_of(const saved_provider& saved, const configuration& settings);

std::string_view name_of(model_api api);

tools::user_folders folders_of_user();

/// All but the model, the observer and the approver, which depend on the command.
agent_options assemble_agent(const configuration& settings, const std::filesystem::path& workspace);

struct assembled_agent {
    agent_options options;              ///< With an approver only for `--yes`.
    std::vector<std::string> warnings;  ///< Lines for stderr.
    std::shared_ptr<tools::checkpoints> checkpoints;
    bool is_mode_chosen = false;
    bool is_mode_given = false;  ///< By `--mode` or `--yes`, which win over a continued conversation's.
    http_model_options provider;
    std::shared_ptr<mcp_client> servers;  ///< Null if there are none.
    /// Told of a server that fails. At first it writes to stderr.
    std::shared_ptr<problem_handler> on_server_problem;

    /// Puts a continued conversation back in the mode that it was in, unless the settings now name a stricter one.
    awaitable<void> restore_mode();

    /// Starts the MCP servers and adds their tools to `options`. Whatever follows, await `stop_servers` afterwards.
    awaitable<void> start_servers();
    awaitable<void> stop_servers() const;
};

std::shared_ptr<model> connect_model(const asio::any_io_executor& executor, http_model_options provider,
                                     const agent_options& agent);

/// The whole agent that the flags and the settings describe, for any front end. It starts no conversation.
assembled_agent assemble(host& program, const invocation& asked, std::vector<mcp_server_options> more_servers = {});

}  // namespace whilst::cli
