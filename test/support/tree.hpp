#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace whilst::test {

/// By path: `file 644 BYTES`, `link TARGET` or `folder 755`.
using file_tree = std::map<std::string, std::string>;

/// All that is under `root`, apart from its own `.git`.
file_tree read_tree(const std::filesystem::path& root);

/// Gives the script's output, and throws if it fails. It blocks. Git reads no settings of the user's, and has an
/// author.
std::string run_bash(const std::filesystem::path& folder, const std::string& script);

}  // namespace whilst::test
