#pragma once

#include "agent/history.hpp"
#include "agent/message_queue.hpp"
#include "jobs/supervisor_impl.hpp"
#include "policy/hook_runner.hpp"

#include <whilst/agent.hpp>

namespace whilst {

/// What the parts of one agent share. The agent owns it all and outlives them.
struct agent_services {
    const asio::any_io_executor& executor;
    const agent_options& options;
    whilst::history& history;
    message_queue& messages;
    supervisor& jobs;
    supervisor::impl& job_control;
    const hook_runner& hooks;
    whilst::observer& observer;

    /// A job's output as the model may see it: the PostToolUse hooks take it for the output of the job's own call.
    awaitable<std::string> screen(const job_record& job, std::string output) const {
        json::object input{{"command", job.spec.command}, {"run_in_background", true}};
        return hooks.screen(job.spec.tool_name, std::move(input), std::move(output));
    }
};

}  // namespace whilst
