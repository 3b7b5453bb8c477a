#pragma once

#include <whilst/tool.hpp>

#include <string_view>

namespace whilst::tools::files {

tool read_file_tool();
tool write_file_tool();
tool edit_file_tool();
tool glob_tool();
tool grep_tool();

/// A strict schema. `properties` is the JSON of that member.
json::object object_schema(std::string_view properties, std::initializer_list<std::string_view> required);

/// Empty if the argument is absent.
std::string_view string_argument(const json::object& arguments, std::string_view name);

/// The subject of a call that reads its `path`, or the workspace if it has none.
std::string path_to_read(const tool_context& context, const json::object& arguments);

}  // namespace whilst::tools::files
