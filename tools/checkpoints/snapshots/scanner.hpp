#pragma once

#include "runtime/linux/folder_watch.hpp"
#include "tools/checkpoints/snapshots/snapshot.hpp"

namespace whilst::tools::checkpointing {

struct scan {
    snapshot taken;
    std::uint64_t entries = 0;      ///< Outside the folders that are only compared.
    std::uint64_t saved_bytes = 0;  ///< Of all the files that it has copies of.
    /// The first few of those that git would not ignore, and that have no copy.
    std::vector<std::string> left_out{};
    std::set<std::string> repositories{};
};

/// Reads the working folder into the current pack, without committing. Of the files that `last` has, only those whose
/// size or times have changed are read. `last` must be in that pack, and `watch` may be null.
awaitable<scan> scan_tree(storage place, packs& into, std::optional<snapshot> last, os::folder_watch* watch);

}  // namespace whilst::tools::checkpointing
