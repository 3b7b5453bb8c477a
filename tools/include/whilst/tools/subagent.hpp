#pragma once

#include <whilst/tool.hpp>

namespace whilst::tools {

/// `task`, which runs a subagent with the tools, prompt and turn limit of `pattern`.
tool subagent_tool(subagent_spec pattern);

}  // namespace whilst::tools
