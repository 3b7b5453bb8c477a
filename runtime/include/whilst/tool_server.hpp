#pragma once

#include <whilst/agent.hpp>

namespace whilst {

/// An agent's tools, rules, hooks and sandbox without its model, for a caller in another program. Its jobs belong to no
/// conversation, so every server in the workspace finds them. Calls may overlap.
class tool_server {
public:
    tool_server(const asio::any_io_executor& executor, agent_options options);

    struct reply {
        std::string text;
        bool is_error = false;
        std::optional<job_record> started;
    };

    std::span<const tool_spec> tools() const;
    /// Cancelling it stops a foreground command, and no job.
    awaitable<reply> call(std::string name, json::object arguments);
    supervisor& jobs();
    /// Jobs run on, and services stop.
    awaitable<void> close();

private:
    class impl;
    std::shared_ptr<impl> state_;
};

}  // namespace whilst
