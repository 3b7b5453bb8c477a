#pragma once

#include "agent/message_queue.hpp"
#include "conversation/history.hpp"
#include "jobs/supervisor_impl.hpp"
#include "policy/hooks/hook_runner.hpp"

#include <whilst/agent.hpp>

namespace whilst {

class delivery;

/// What the parts of one agent share. The agent owns it all and outlives them.
struct agent_services {
    const asio::any_io_executor& executor;
    const agent_options& options;
    whilst::history& history;
    /// The same, except in a subagent, where it is the parent's. It holds approvals and the jobs' stale files.
    whilst::history& root;
    message_queue& messages;
    delivery& news;
    supervisor& jobs;
    supervisor::impl& job_control;
    const hook_runner& hooks;
    whilst::observer& observer;
    token_usage& usage;

    hook_input hook_input_for(hook_event event) const;
    /// A job's output as the model may see it: the PostToolUse hooks take it for the output of the job's own call.
    awaitable<std::string> screen(const job_record& job, std::string output) const;
    /// Keeps text that is too long for the model in the log named by `id`. Gives its path, or nothing on failure.
    std::string save_text(const std::string& id, const std::string& whole) const;
};

awaitable<std::string> run_subagent(const agent_services& parent, subagent_spec spec);

}  // namespace whilst
