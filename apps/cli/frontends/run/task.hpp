#pragma once

#include "apps/cli/assembly/session_owner.hpp"

namespace whilst::cli {

/// One piece of work for an agent, with no conversation at a terminal.
struct task {
    std::string prompt{};
    /// Answers the questions, unless the agent has an approver.
    approver ask{};
    /// Optional: runs beside the session to send it more, and must submit `commands::finish`.
    std::function<awaitable<void>(session&)> input{};
    /// The workspace is about to be removed, so no job may be left running.
    bool is_temporary = false;
};

/// Has the task done, shows its progress, prints its answer or its failure, and leaves the workspace. SIGINT and
/// SIGTERM end it early. Jobs run on after a failure, or if the agent does not wait for them. Gives an exit status.
awaitable<int> perform(host& program, const invocation& asked, assembled_agent parts, task work);

}  // namespace whilst::cli
