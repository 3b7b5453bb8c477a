#pragma once

#include "runtime/git/repository.hpp"

#include <whilst/async.hpp>

#include <vector>

namespace whilst::git {

/// What is staged at one path. `mode` and `hash` are the index's own bytes.
struct staged_entry {
    std::string_view path;
    std::string_view mode;
    std::string_view hash;
};

using entry_handler = std::function<void(const staged_entry&)>;

/// Reads versions 2 to 4 of git's index, and gives whether its entries came in order. Throws if it cannot be read.
awaitable<bool> read_index(const repository& found, pacer& pace, const entry_handler& on_entry);

/// The paths that a repository tracks.
class git_index {
public:
    /// Throws if the index cannot be read. A missing one tracks nothing.
    awaitable<void> load(const repository& found, pacer& pace);

    /// Whether `path`, from the repository's root, or anything inside it is tracked.
    bool tracks(std::string_view path) const;

    const std::vector<std::string>& paths() const { return paths_; }

private:
    std::vector<std::string> paths_;
};

}  // namespace whilst::git
