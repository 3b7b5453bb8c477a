#pragma once

#include "apps/cli/host.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// One piece of work for an agent, with no conversation at a terminal.
struct task {
    agent_options agent;
    std::string prompt{};
    /// Answers the questions, unless the agent has an approver.
    approver ask{};
    /// Optional: runs beside the session to send it more. With `input_finishes`, it must submit `commands::finish`
    /// itself.
    std::function<awaitable<void>(session&)> input{};
    bool input_finishes = false;
    std::string command_to_go_on = "whilst run";
    /// Jobs are left running only in a workspace that will still be there.
    bool is_temporary = false;
};

/// Has the task done, shows its progress, prints its answer or its failure, and closes the agent. SIGINT and SIGTERM
/// close it early. Jobs run on after a failure, or if the agent does not wait for them. Gives an exit status.
awaitable<int> perform(host& program, task work);

}  // namespace whilst::cli
