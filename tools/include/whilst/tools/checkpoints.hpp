#pragma once

#include <whilst/agent.hpp>

namespace whilst::tools {

/// What taking back the last turn would do. Paths are relative to the workspace.
struct undo_plan {
    std::vector<std::string> restored;
    std::vector<std::string> removed;
    std::vector<std::string> left;     ///< They have changed since the turn, or were ignored or too large before it.
    bool is_redo = false;              ///< The last change was itself an undo.
    bool is_unfinished = false;        ///< The turn's end was not saved, so what was done after it is listed too.
    bool is_earlier = false;           ///< A later turn ran commands or wrote files, but changed nothing that is saved.
    std::int64_t began_at = 0;         ///< Milliseconds since the Unix epoch.
    std::vector<std::string> unsaved;  ///< Ignored or too large, and changed or removed in that turn or a later one.
    std::string head_before;  ///< The branch and the commit, if such a turn moved `HEAD`. Undo does not move it back.
    std::string from_tree;

    bool is_empty() const { return restored.empty() && removed.empty(); }
};

/// A `sweeper` for the checkpoints, which go together once the last is old.
awaitable<std::size_t> expire_checkpoints(const storage& place, duration max_age);

/// Saves a git repository's tree before a turn first changes it, in a repository of its own in the state folder. The
/// user's index, refs and stash are never touched. Outside a repository it does nothing.
///
/// Give it to `agent_options::checkpoints`, and add `briefing()` so that the model hears of an undo. The other
/// operations throw `whilst::error`.
class checkpoints : public change_tracker {
public:
    /// `sandbox` may be null.
    checkpoints(const storage& place, std::shared_ptr<confinement> sandbox);

    awaitable<void> before_change(supervisor& jobs, problem_handler on_notice) override;
    void on_new_turn() override { is_saved_ = false; }
    awaitable<void> after_run(supervisor& jobs, problem_handler on_notice) override;
    sweeper expiry() const override { return expire_checkpoints; }

    /// Whether turns are saved, as they are at first. Undo works either way.
    void set_enabled(bool is_enabled) { is_enabled_ = is_enabled; }

    awaitable<undo_plan> plan_undo(const supervisor& jobs);

    /// Does no more than `agreed`, and gives what it did.
    awaitable<undo_plan> undo(const supervisor& jobs, undo_plan agreed);

    /// The workspace against `HEAD`, as a patch, and then the untracked files.
    awaitable<std::string> diff(const supervisor& jobs);

    whilst::briefing briefing() const;

private:
    bool has_open_turn() const;

    storage place_;
    std::shared_ptr<confinement> sandbox_;
    std::string owner_;  ///< It tells our turns from those of another session in the workspace.
    bool is_enabled_ = true;
    bool is_saved_ = false;
    bool has_failed_ = false;
};

}  // namespace whilst::tools
