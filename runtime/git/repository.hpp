#pragma once

#include <filesystem>
#include <optional>
#include <string>

/// Git's files, read directly. Running git would cost each search several processes, fail where git is missing or
/// distrusts the folder's owner, and let a repository's settings start programs.
namespace whilst::tools::files {

struct repository {
    std::filesystem::path root;           ///< Of the working tree.
    std::filesystem::path own_folder;     ///< Has `HEAD` and the index.
    std::filesystem::path shared_folder;  ///< Has the settings and `info/`. It differs in a linked worktree.
};

std::optional<repository> repository_at(const std::filesystem::path& folder);
/// The innermost one that holds `folder`.
std::optional<repository> repository_around(std::filesystem::path folder);

struct git_settings {
    std::filesystem::path excludes_file;
    bool ignores_case = false;
    std::size_t hash_size = 20;
};

/// From the system's file, the user's and the repository's, with what they include.
git_settings settings_of(const repository& found);

/// A file of up to 1 MiB, without a UTF-8 mark. Empty if it is missing. Throws if it cannot be read.
std::string read_git_file(const std::filesystem::path& name);

}  // namespace whilst::tools::files
