#pragma once

#include <whilst/supervisor.hpp>

/// What has been typed in a workspace, one JSON string a line. Both take a resolved storage and throw `whilst::error`.
namespace whilst::cli {

/// Oldest first. A damaged line is left out.
std::vector<std::string> load_typed_lines(const storage& place);

/// Leaves out a very long line, and drops the oldest when the file is full.
void store_typed_line(const storage& place, std::string_view line);

}  // namespace whilst::cli
