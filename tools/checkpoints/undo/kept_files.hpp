#pragma once

#include "tools/checkpoints/snapshots/live_tree.hpp"

#include <whilst/storage.hpp>

#include <map>

namespace whilst::tools::checkpointing {

/// Files that an undo has taken out of the tree whole, because they are too large or cannot be read. On one disk that
/// is a rename, which needs no time and no room. A file is known by its `entry::stamp`.
class kept_files {
public:
    explicit kept_files(const storage& place);

    bool has(const entry& wanted) const { return names_.contains(wanted.stamp()); }
    awaitable<void> take_from(const spot& at, entry facts, pacer& pace);
    /// Replaces any file that is there. If it `has_more_names`, it stays kept for those.
    awaitable<void> put_at(const spot& at, entry wanted, bool has_more_names, pacer& pace);

    /// Removes those that were kept before then, and gives their number.
    std::size_t expire(std::int64_t before);

private:
    store::file_system& files_;
    store::path folder_;
    std::map<std::string, std::string> names_;  ///< By stamp. A name is the time of keeping, a dot and the stamp.
};

}  // namespace whilst::tools::checkpointing
