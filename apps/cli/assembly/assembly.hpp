#pragma once

#include "apps/cli/settings/command_line.hpp"
#include "apps/cli/settings/configuration.hpp"
#include "apps/cli/settings/policy_settings.hpp"

#include <whilst/tools/context.hpp>
#include <whilst/tools/standard.hpp>

/// The one place where configuration becomes an agent's options. These throw `usage_error`.
namespace whilst::cli {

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

std::vector<std::string> names_of(std::span<const listed_model> models);

tools::user_folders folders_of_user();
/// The skills that can be used. `whilst doctor` names those that cannot.
std::vector<tools::found_skill> skills_of(const storage& place);

tools::shell_options shell_options_of(const configuration& settings);
/// The limits and the standard tools, without a model or a policy.
agent_options assemble_agent(const configuration& settings, const std::filesystem::path& workspace);

struct policy_in_force {
    std::vector<rule> rules;
    std::vector<std::string> hooks;     ///< A line for each, with its source.
    std::vector<std::string> warnings;  ///< Lines for the user about what is ignored.
    confinement_options sandbox;
    std::vector<mcp_server_options> servers;
    std::map<std::string, executor_setting> executors;
    std::string mode_source;  ///< Empty if nothing has chosen a mode.

    /// Of two servers with one name, the first that is added holds.
    void add_server(mcp_server_options server);
};

/// Gives an agent, which has its tools, the rules, hooks and added folders of the flags and settings, and an audit log.
policy_in_force apply_policy_settings(agent_options& options, const configuration& settings, const invocation& asked);

/// Gives the agent the configured executors, and its shell the means to use them.
void add_executors(const asio::any_io_executor& executor, agent_options& options, const policy_in_force& in_force);

struct assembled_agent {
    configuration settings;
    agent_options options;
    policy_in_force in_force{};
    http_model_options provider{};

    /// A model that asks `provider`.
    std::shared_ptr<model> connect_model(const asio::any_io_executor& executor) const;
    /// The MCP servers, not yet started. Null if there are none.
    std::shared_ptr<mcp_client> connect_servers(const workspace& home, problem_handler on_problem) const;
};

/// Loads the settings, and gives an agent with its tools and its policy.
assembled_agent assemble(const invocation& asked);
/// The same with all else that a conversation needs: executors, checkpoints, a model and, for `--yes`, an approver.
assembled_agent assemble_for_session(const asio::any_io_executor& executor, const invocation& asked);

}  // namespace whilst::cli
