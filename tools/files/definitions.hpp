#pragma once

#include "tools/arguments.hpp"

#include <whilst/tool.hpp>

#include <string>

namespace whilst::tools::files {

inline constexpr const char* read_file_name = "read_file";

tool read_file_tool();
tool write_file_tool();
tool edit_file_tool();
tool glob_tool();
tool grep_tool();

/// The subject of a call that reads its `path`, or the workspace if it has none.
std::string path_to_read(const tool_context& context, const json::object& arguments);

}  // namespace whilst::tools::files
