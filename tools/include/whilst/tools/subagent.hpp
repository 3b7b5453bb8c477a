#pragma once

#include <whilst/tool.hpp>

namespace whilst::tools {

/// The `job_spec::kind` of a subagent that works in the background.
inline constexpr const char* subagent_kind = "agent";

/// `task`, which runs a subagent with the tools, prompt and turn limit of `pattern`.
tool subagent_tool(subagent_spec pattern);

}  // namespace whilst::tools
