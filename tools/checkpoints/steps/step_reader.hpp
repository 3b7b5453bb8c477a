#pragma once

#include "tools/checkpoints/steps/histories.hpp"

namespace whilst::tools::checkpointing {

/// All that a conversation has done since the start of one of its steps.
struct recent_work {
    std::vector<undo_step> steps;  ///< Newest first.
    std::vector<claim> claims;     ///< In no order.
    std::set<std::string> unchecked;
    std::vector<step_job> jobs;
    /// It has only what is said of the repository, and of turns and projects that are out of reach.
    undo_plan limits;
    /// A turn since the newest step changed files, but none that can be restored.
    bool has_later_loss = false;
};

/// Works out a conversation's steps from the newest back, and reads no more snapshots than that takes.
class step_reader {
public:
    /// Both must outlive it. Throws the history's `flaw`.
    step_reader(histories& known, const history& owner);

    const history& owner() const { return owner_; }
    const recent_work& work() const { return work_; }

    /// Reads back until `work` has this many steps, or there are no more.
    awaitable<void> read(std::size_t steps);
    /// Takes note of what another conversation has lost since this one's newest step.
    void note_losses_of(const step_reader& later);

private:
    struct unread_step {
        std::vector<claim> claims;
        std::int64_t ended_at = 0;
    };

    awaitable<void> read_step();
    /// False if the period, and so all before it, is out of reach.
    awaitable<bool> read_period(std::size_t number);
    awaitable<std::vector<change>> compare_ends(const period& during);
    bool is_in_this_project(const period& during);
    void note_repository(const git_state& before, const git_state& after);

    histories& known_;
    const history& owner_;
    std::size_t steps_left_;
    std::size_t periods_left_;
    project project_;
    std::map<std::size_t, unread_step> unread_;
    recent_work work_;
};

/// A reader for that conversation. If none is named, readers for the `most` that have the newest steps, newest first.
awaitable<std::vector<std::unique_ptr<step_reader>>> readers_for(histories& known, std::string conversation,
                                                                 std::size_t most);

/// As people are shown it: a folder ends in a slash.
std::string shown_path(const change& one);
/// Whether a folder comes or goes only because of what is in it. `paths` are those of all the changes, in order.
bool is_implied(const change& one, const std::vector<std::string>& paths);

}  // namespace whilst::tools::checkpointing
