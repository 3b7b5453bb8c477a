#pragma once

#include <whilst/tool.hpp>

namespace whilst::tools {

/// Whether the command only looks at the workspace, and cannot show a file that the rules hide.
awaitable<bool> is_look(tool_context& context, std::string command);

}  // namespace whilst::tools
