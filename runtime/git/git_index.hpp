#pragma once

#include "runtime/git/repository.hpp"

#include <whilst/async.hpp>

#include <vector>

namespace whilst::git {

/// The paths that a repository tracks, from versions 2 to 4 of git's index.
class git_index {
public:
    /// Throws if the index cannot be read. A missing one tracks nothing.
    awaitable<void> load(const repository& found, pacer& pace);

    /// Whether `path`, from the repository's root, or anything inside it is tracked.
    bool tracks(std::string_view path) const;

    const std::vector<std::string>& paths() const { return paths_; }

private:
    /// Gives the name of the file that holds the rest of a split index, if this is one.
    awaitable<std::string> add_file(std::filesystem::path name, std::size_t hash_size, pacer& pace);

    std::vector<std::string> paths_;
};

}  // namespace whilst::git
