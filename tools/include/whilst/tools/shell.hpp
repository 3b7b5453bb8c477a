#pragma once

#include <whilst/tool.hpp>

#include <map>
#include <optional>
#include <vector>

namespace whilst::tools {

struct shell_options {
    /// When a command that the model did not place in either foreground or background becomes a job.
    duration promote_after = std::chrono::seconds(30);
};

tool shell(shell_options options = {});

/// Gives `shell` the argument `on`, for these of `agent_options::executors`. Such a call counts as unconfined.
void offer_executors(tool& shell, const std::map<std::string, std::string>& descriptions);

/// A `shell` that takes only `command` and `description`, and never becomes a job. It is what a subagent has.
tool foreground_shell(duration timeout = std::chrono::minutes(10));

/// The tools with which a model looks at and controls its jobs.
std::vector<tool> job_tools();

}  // namespace whilst::tools
