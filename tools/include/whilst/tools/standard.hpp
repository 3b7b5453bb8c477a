#pragma once

#include <whilst/agent.hpp>
#include <whilst/tools/context.hpp>
#include <whilst/tools/shell.hpp>

namespace whilst::tools {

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
