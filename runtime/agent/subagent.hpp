#pragma once

#include "runtime/agent/agent_loop.hpp"

#include <whilst/job_executor.hpp>

/// An agent that works for another, on a piece of work of its own.
namespace whilst {

/// Runs one to its end, with a history that is not stored, and gives its last text.
awaitable<std::string> run_subagent(agent_loop& parent, subagent_spec spec, open_call call);

/// The same for a job. Its conversation is stored, and is gone on with if it exists. What it does goes to `log`.
awaitable<std::string> run_subagent_job(agent_loop& parent, subagent_spec spec, job_output& log);

}  // namespace whilst
