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
    /// With a watch: the files that are likeliest to change where it cannot see, by `mmap` or through another name.
    std::vector<named_entry> busiest{};
};

struct scan_options {
    os::folder_watch* watch = nullptr;
    /// For the end of a period: what the last scan saved is saved again, even if the rules now ignore it.
    bool keeps_coverage = false;
};

/// Reads the working folder into the current pack, without committing. Of the files that `last` has, only those whose
/// size or times have changed are read. `last` must be in that pack.
awaitable<scan> scan_tree(storage place, packs& into, std::optional<snapshot> last, scan_options how);

}  // namespace whilst::tools::checkpointing
