#pragma once

#include <whilst/tool.hpp>

#include <vector>

/// What a workspace tells a model. Each section is empty if it has nothing to say, keeps within a budget, and names
/// what it cannot use to the agent's observer.
namespace whilst::tools {

/// The workspace's `AGENTS.md`.
prompt_section instructions_section();

/// The names and descriptions in `skills/<name>/SKILL.md`, and `load_skill`, which gives the rest.
prompt_section skills_section();
tool skill_tool();

/// The names and descriptions of the workspace's memories, and `save_memory` and `read_memory`.
prompt_section memory_section();
std::vector<tool> memory_tools();

}  // namespace whilst::tools
