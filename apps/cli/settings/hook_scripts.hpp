#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace whilst::cli {

/// The files of the workspace that a hook's command runs, relative to the workspace. Files that it only reads or writes
/// are not among them, since those may change whenever it runs.
std::set<std::string> scripts_run_by(std::string_view command, const std::filesystem::path& workspace);

}  // namespace whilst::cli
