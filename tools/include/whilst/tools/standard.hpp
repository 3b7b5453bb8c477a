#pragma once

#include <whilst/agent.hpp>
#include <whilst/tool.hpp>
#include <whilst/tools/context.hpp>

#include <map>
#include <vector>

namespace whilst::tools {

struct shell_options {
    /// When a command that the model did not place in either foreground or background becomes a job.
    duration promote_after = std::chrono::seconds(30);
    bool has_events = true;  ///< False for a `tool_server`, whose client must wait for a job's result.
};

tool shell(shell_options options = {});

/// Gives `shell` the argument `on`, for these of `agent_options::executors`. Such a call counts as unconfined.
void offer_executors(tool& shell, const std::map<std::string, std::string>& descriptions);

/// A `shell` that has none of the arguments for jobs, and never becomes one. It is what a subagent has.
tool foreground_shell(duration timeout = std::chrono::minutes(10));

struct job_tool_options {
    bool has_events = true;                              ///< As in `shell_options`.
    std::optional<std::chrono::seconds> default_wait{};  ///< The limit of a wait that gives none.
};

/// The tools with which a model looks at and controls its jobs.
std::vector<tool> job_tools(job_tool_options options = {});

struct standard_options {
    shell_options shell{};
    bool todos = true;
    bool tasks = true;
    bool subagents = true;
    bool instructions = true;  ///< AGENTS.md.
    bool skills = true;
    bool memory = true;
    user_folders user{};
};

/// Adds the tools and the system prompt of the `whilst` program. This is the one place where they are put together:
/// a host that wants other ones adds them one by one.
void add_standard(agent_options& agent, const standard_options& options = {});

}  // namespace whilst::tools
