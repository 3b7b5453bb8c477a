#pragma once

#include <whilst/policy.hpp>

#include <vector>

namespace whilst::tools {

/// `read_file`, `write_file`, `edit_file`, `glob` and `grep`, all confined to the workspace.
std::vector<tool> file_tools();

/// What `rules` would say if `read_file` were called on `path`, for whatever else shows a file to the model.
ruling rule_on_reading(const policy& rules, std::string path);

}  // namespace whilst::tools
