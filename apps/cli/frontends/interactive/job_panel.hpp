#pragma once

#include "apps/cli/frontends/interactive/input_area.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// What a person sees of an agent's jobs, and does to them.
class job_panel {
public:
    job_panel(session& current, live_screen& screen, std::vector<std::string> secrets);

    /// Keeps the rows up to date until it is cancelled. With no job to show it sets no timer.
    awaitable<void> keep_status();
    /// Says that a job may have started or ended.
    void wake();
    /// An ended job keeps its row for a few seconds.
    void note_end(const job_record& job);

    void list();
    /// Lets the user choose a job, and what to do with it.
    awaitable<void> open_menu(input_area& input);
    /// These take a handle, an id, the name of a job of this conversation, or nothing if just one job is running.
    /// They throw `whilst::error`.
    awaitable<void> show_log(std::string name);
    awaitable<void> cancel(std::string name);
    /// The job's latest lines take the place of the jobs' rows.
    awaitable<void> follow(std::string name);
    /// `argument` is the job and then a line for it.
    awaitable<void> type(std::string argument);
    /// False if no job was being followed.
    bool stop_following();

private:
    awaitable<job_record> find(std::string name);
    awaitable<std::string> latest_output(job_record job, std::size_t limit);
    awaitable<styled_text> status_of(job_record job);
    awaitable<void> look();
    awaitable<void> until_woken() {
        return changed_.until([this] { return woken_; });
    }
    std::vector<styled_text> rows(std::size_t most) const;

    session& session_;
    const supervisor& jobs_ = session_.jobs();
    live_screen& screen_;
    std::vector<std::string> secrets_;
    condition changed_;
    bool woken_ = false;
    std::vector<styled_text> rows_;  ///< Of the first few jobs.
    std::size_t running_ = 0;
    std::size_t queued_ = 0;
    std::deque<std::pair<std::int64_t, styled_text>> ended_;  ///< With the time of each end.
    std::optional<job_record> followed_;
    std::string followed_output_;
};

}  // namespace whilst::cli
