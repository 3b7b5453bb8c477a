#pragma once

#include <whilst/agent.hpp>

#include <map>

namespace whilst::tools {

/// Which steps are meant. A step is a turn that changed files, or an undo.
struct undo_request {
    /// As for `find_conversation`. Empty takes the supervisor's own or, if it has none, the one with the newest step.
    std::string conversation{};
    std::size_t steps = 1;  ///< The last so many.
};

/// Here and below, a path is from the working folder, and a folder's ends in a slash.
struct undo_step {
    std::string conversation;
    std::int64_t began_at = 0;  ///< Milliseconds since the Unix epoch.
    std::int64_t ended_at = 0;
    std::string prompt;  ///< The start of the message that began the turn. It may be empty.
    bool is_undo = false;
    bool is_unfinished = false;      ///< It is an undo that was interrupted.
    std::vector<std::string> files;  ///< Apart from those that builds make.
};

/// Why a change may be somebody else's.
enum class undo_doubt {
    none,
    other_conversation,  ///< It came whilst another conversation was at work in the same tree.
    job,                 ///< It came whilst a job ran, after the model had stopped or in a later turn.
    no_command,          ///< It came during the turn, but no file tool made it and no command was running.
    edited_too,          ///< A file tool wrote it, and something that was no command of the turn did too.
    cut_short,           ///< The turn's end was never saved, so all that happened afterwards is in the step.
    earlier_step,        ///< A later turn changed only what undo cannot restore, so this may be the wrong step.
};

/// Why a path is left as it is.
enum class undo_obstacle {
    changed_since,
    changed_between,  ///< The later steps are taken back, as far as a change that is not theirs.
    anothers,         ///< Another conversation's file tool wrote it.
    moved_in,         ///< It was moved from a place that it cannot go back to, so it may be the only copy.
    in_the_way,       ///< Something that is not the step's is inside it, or where its folder should be.
    failed,           ///< `undo_plan::failures` says how.
};

/// What an undo would do, or has done.
struct undo_plan {
    std::vector<undo_step> steps;  ///< Newest first. There may be fewer than were asked for.
    bool finishes_undo = false;    ///< The last undo was interrupted, and this is the rest of it.

    std::vector<std::string> restored;
    std::vector<std::string> removed;
    /// Those of `restored` and `removed` that are left as they are, unless the caller sets `takes_doubtful`.
    std::map<std::string, undo_doubt> doubtful;
    bool takes_doubtful = false;

    std::map<std::string, undo_obstacle> left;
    std::vector<std::string> failures;
    std::vector<std::string> unsaved;    ///< Changed by the steps, but ignored, too large or in another repository.
    std::vector<std::string> unchecked;  ///< Folders of that sort with too many files to compare.
    /// What builds make, such as `__pycache__/`, and is ignored. It is left, and is in none of the other lists.
    std::vector<std::string> built;

    /// What undo never changes. If the steps moved `HEAD` or changed a branch or the stash, this is where it was.
    std::string head_before;
    bool has_changed_index = false;
    bool has_lost_repository = false;
    bool has_unsaved_turn = false;   ///< A turn since the oldest of `steps` had no checkpoint.
    bool has_other_project = false;  ///< Earlier steps were made in another project that had this path.

    bool is_empty() const { return restored.empty() && removed.empty() && !finishes_undo; }
};

/// Whether any build makes this path again, as with `__pycache__/a.pyc`, so that a person need not be shown it.
bool is_build_cache(std::string_view path);

/// At most `most` lines for sorted paths. The largest folders take one line each, so that a new environment cannot
/// hide the source files.
std::vector<std::string> summarise_paths(std::span<const std::string> paths, std::size_t most);

/// A `sweeper` for the steps that ended `max_age` ago, and for what only they need.
awaitable<std::size_t> expire_checkpoints(const storage& place, duration max_age);

/// Keeps a history of each conversation's steps in the state folder, with its own copies of the files. It never
/// writes to the user's repository, and outside one it does nothing.
///
/// Give it to `agent_options::checkpoints`, and add `briefing()` so that the model hears of an undo. Any number of
/// agents may share one. The operations work in the folder of `jobs`, can be cancelled, and throw `whilst::error`.
class checkpoints : public change_tracker {
public:
    /// `sandbox` may be null. `place` is not used, since each operation takes its storage from its supervisor.
    checkpoints(const storage& place, std::shared_ptr<confinement> sandbox);

    std::unique_ptr<change_recorder> recorder_for(const supervisor& jobs, problem_handler on_notice) const override;
    sweeper expiry() const override { return expire_checkpoints; }

    /// Changes no file of the user's. Throws `agent_busy` whilst the conversation is at work, and
    /// `background_job_state` whilst a job of those steps runs, services apart.
    awaitable<undo_plan> plan_undo(const supervisor& jobs, undo_request asked) const;
    awaitable<undo_plan> plan_undo(const supervisor& jobs) const;

    /// Does no more than `agreed`, and gives what it did. All that it removes or overwrites is saved first. If it is
    /// cancelled, killed or short of room, the next plan finishes it.
    awaitable<undo_plan> undo(const supervisor& jobs, undo_plan agreed) const;

    /// Newest first. If no conversation is meant, it gives the steps of each in turn, up to `asked.steps` in all.
    awaitable<std::vector<undo_step>> list_steps(const supervisor& jobs, undo_request asked) const;

    /// What those steps changed, as a patch for a person to read.
    awaitable<std::string> diff(const supervisor& jobs, undo_request asked) const;
    /// The working folder against `HEAD`, as a patch, and then the untracked files.
    awaitable<std::string> diff(const supervisor& jobs) const;

    whilst::briefing briefing() const;

private:
    std::shared_ptr<confinement> sandbox_;
};

}  // namespace whilst::tools
