#pragma once

#include <whilst/agent.hpp>

#include <map>

namespace whilst {

/// The *modern* revision of MCP, and its keys. The earlier ones, which begin with `initialize`, are *legacy*.
inline constexpr const char* modern_mcp = "2026-07-28";
inline constexpr const char* mcp_version_key = "io.modelcontextprotocol/protocolVersion";
inline constexpr const char* mcp_capabilities_key = "io.modelcontextprotocol/clientCapabilities";
inline constexpr const char* mcp_tasks_extension = "io.modelcontextprotocol/tasks";

struct mcp_server_options {
    std::string name{};
    /// Of a server on stdio: a program and its arguments. It starts in the workspace, without model keys.
    std::vector<std::string> command{};
    std::map<std::string, std::string> environment{};
    /// Of a server on Streamable HTTP.
    std::string url{};
    std::map<std::string, std::string> headers{};

    std::optional<duration> timeout{};  ///< Of a call.
    std::string problem{};              ///< If set, it is not started, and has failed for this reason.
    /// Optional: asked before each start. Any text that it gives is why the server must not run.
    std::function<std::string()> check{};
};

struct mcp_options {
    std::vector<mcp_server_options> servers{};
    duration promote_after = std::chrono::seconds(30);
    duration patience = std::chrono::seconds(5);  ///< For `start`.
    std::string ca_file{};
    std::string proxy_url{};
    std::string no_proxy{};
    problem_handler on_problem{};  ///< Told of each server that fails.
};

/// The MCP servers of one agent, whose tools are `mcp__SERVER__TOOL`. A slow call becomes a job.
/// Its operations follow the same rules as an agent's.
class mcp_client {
public:
    /// `agent` gives the workspace, the secrets and the clock.
    mcp_client(const asio::any_io_executor& executor, mcp_options options, const agent_options& agent);
    /// Runs the servers as helper processes of `home`, by its clock. Close the client before the workspace.
    mcp_client(const workspace& home, mcp_options options);

    const asio::any_io_executor& get_executor() const noexcept;

    /// Starts the servers side by side, and waits until all are ready or have failed, or for `patience`. Cancellable.
    template <typename Token = asio::use_awaitable_t<>>
    auto start(Token&& token = {}) {
        return detail::launch(get_executor(), start_servers(state_), std::forward<Token>(token));
    }

    /// Adds the tools that are known now, unless there are over 40, and a pair that finds and calls any of them. So the
    /// list that the model is sent, and the provider's cache of it, never changes.
    void add_to(agent_options& agent) const;

    /// A line for each server.
    std::vector<std::string> describe() const;

    /// Stops every server. Await it after the agent is closed, and before destruction. It cannot be cancelled.
    template <typename Token = asio::use_awaitable_t<>>
    auto close(Token&& token = {}) {
        return detail::launch(get_executor(), stop_servers(state_), std::forward<Token>(token),
                              detail::cancellable::no);
    }

private:
    struct state;

    static awaitable<void> start_servers(std::shared_ptr<state> self);
    static awaitable<void> stop_servers(std::shared_ptr<state> self);

    std::shared_ptr<state> state_;
};

}  // namespace whilst
