#pragma once

#include "store/base/file_system.hpp"

#include <filesystem>
#include <map>
#include <optional>
#include <string>

/// Git's files, read directly. Running git would cost each search several processes, fail where git is missing or
/// distrusts the folder's owner, and let a repository's settings start programs.
namespace whilst::git {

struct repository {
    std::filesystem::path root;           ///< Of the working tree.
    std::filesystem::path own_folder;     ///< Has `HEAD` and the index.
    std::filesystem::path shared_folder;  ///< Has the settings and `info/`. It differs in a linked worktree.
};

std::optional<repository> repository_at(const std::filesystem::path& folder);
/// The innermost repository that holds `folder`. As with git, a broken `.git` file hides those above it.
std::optional<repository> repository_around(std::filesystem::path folder);
/// The same, for granting access. A command may have written the `.git` file, so the folder that it names is believed
/// only if it is a submodule's, or a worktree's that points back.
std::optional<repository> verified_repository_around(const std::filesystem::path& folder);

/// Empty if `HEAD` is detached. Throws if it cannot be read.
std::string branch_of(const repository& found);

/// The commit of each branch, and of the stash, by its full name. With reftable there are none.
std::map<std::string, std::string> branches_of(const repository& found);

/// Follows links. Null unless there is a regular file. Throws if it cannot be opened.
std::unique_ptr<store::file> open_file(const std::filesystem::path& name);
/// A whole text file, without a UTF-8 mark. Empty if it is missing. Throws if it cannot be read, or is over 1 MiB.
std::string read_file(const std::filesystem::path& name);
/// The same, but a larger file is cut, and an unreadable one is empty.
std::string read_start_if_able(const std::filesystem::path& name);

}  // namespace whilst::git
