#pragma once

#include "tools/checkpoints/undo/planner.hpp"

namespace whilst::tools::checkpointing {

/// Carries out an undo's operations. Each leaves its path as it was, as it is to be, or missing, so it may be stopped
/// at any point.
///
/// A path that cannot be changed is named in the report, and the rest go on. Only what a later try may get past, such
/// as a full disk, is thrown, once all else has been tried.
class restorer {
public:
    /// All must outlive it.
    restorer(live_tree& tree, packs& contents, kept_files& kept, pacer& pace, undo_plan& report);

    /// Gives each file that is to go a copy in the packs, without committing. `known` are copies that may do, by hash.
    awaitable<void> save(operations& planned, const std::map<digest, object>& known);
    /// It syncs nothing.
    awaitable<void> apply(const operations& planned);
    bool has_found_damage() const { return has_found_damage_; }

private:
    using phase = awaitable<void> (restorer::*)(const operation&);

    awaitable<void> attempt(phase work, const operation& one);
    awaitable<void> open_up(const operation& one);
    awaitable<void> clear(const operation& one);
    awaitable<void> make(const operation& one);
    awaitable<void> set_mode(const operation& one);

    awaitable<bool> is_sound(object copy, digest hash);
    bool must_keep(const operation& one) const;
    /// Throws `file_changed` unless the path is as it was planned for.
    void require_unchanged(const spot& at, const entry& expected) const;

    live_tree& tree_;
    packs& contents_;
    kept_files& kept_;
    pacer& pace_;
    undo_plan& report_;
    /// By stamp, the files that are to come from `kept_`, and how many names each has yet to get.
    std::map<std::string, std::size_t> wanted_whole_;
    std::optional<error> shortage_;
    bool has_found_damage_ = false;
    std::set<std::string> given_up_;
};

}  // namespace whilst::tools::checkpointing
