#pragma once

#include <whilst/tool.hpp>

#include <vector>

namespace whilst::tools {

/// `read_file`, `write_file`, `edit_file`, `glob` and `grep`, all confined to the workspace.
std::vector<tool> file_tools();

}  // namespace whilst::tools
