#pragma once

#include "tools/checkpoints/snapshots/snapshot_store.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::tools::checkpointing {

/// A checkpoint that is saved whilst the model is still writing, so that the first change need not wait for one.
///
/// It is used only if nothing has changed since, or the user's own edits would count as the turn's. A large tree's
/// folders are watched to learn that. A small tree is simply scanned again, and gains only in having its copies made.
class early_scan {
public:
    /// Whether scanning now would spare the first change a wait.
    bool is_worth_making() const;
    /// Throws nothing but a cancellation: the first change will meet any failure again, and report it.
    awaitable<void> make(const supervisor& jobs);
    /// The tree as it is now.
    awaitable<scan> take(const supervisor& jobs);
    /// Gives back the watch, and starts afresh.
    void forget();

private:
    std::optional<scan> made_;
    std::optional<os::folder_watch> watch_;
    bool has_tried_ = false;
    bool is_watchable_ = false;
};

}  // namespace whilst::tools::checkpointing
