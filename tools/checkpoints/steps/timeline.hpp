#pragma once

#include "tools/checkpoints/steps/intervals.hpp"
#include "tools/checkpoints/steps/step_log.hpp"

namespace whilst::tools::checkpointing {

/// A stretch of time in which a conversation may have changed files. What changed between two periods is not its own.
struct period {
    enum class kind {
        work,    ///< The model was at work.
        jobs,    ///< It had stopped, and jobs of this step or of earlier ones ran.
        undo,    ///< Its `changes` are listed.
        import,  ///< The same.
    };

    kind what = kind::work;
    std::size_t step = 0;  ///< The latest at the time.
    std::int64_t began_at = 0;
    std::int64_t ended_at = never;
    std::int64_t last_seen_at = 0;  ///< The time of its last entry.
    std::optional<snapshot> before{};
    std::optional<snapshot> after{};
    bool is_cut_short = false;  ///< Its own end is missing, so it lasts until the next entry that has a tree.
    intervals commands{};
    std::vector<file_written> writes{};

    object changes{};
    std::int64_t oldest_pack = 0;
    checkpointing::project project{};
    std::string head_before{};
    bool is_earlier = false;

    bool is_open() const { return ended_at == never; }
    bool has_listed_changes() const { return what == kind::undo || what == kind::import; }
};

/// A turn that may have changed files, or an undo.
struct step_outline {
    std::string prompt;
    bool is_undo = false;
    std::size_t first_entry = 0;
    std::int64_t began_at = 0;
};

struct step_job : job_began {
    std::size_t step = 0;
    std::int64_t ended_by = never;  ///< When the log first showed that no job ran.
};

/// What a log's entries mean. It does no I/O.
class timeline {
public:
    explicit timeline(std::span<const log_entry> entries = {});

    std::vector<step_outline> steps;
    std::vector<period> periods;
    std::vector<step_job> jobs;
    /// The period of the last undo, if that was interrupted and has not been finished, whatever has come since.
    std::optional<std::size_t> unfinished_undo;

    /// The last period, if it has no end. Otherwise null.
    const period* open_period() const {
        return !periods.empty() && periods.back().is_open() ? &periods.back() : nullptr;
    }

private:
    void apply(const turn_began& entry);
    void apply(const work_began& entry);
    void apply(const commands_changed& entry);
    void apply(const file_written& entry);
    void apply(const job_began& entry);
    void apply(const work_ended& entry);
    void apply(const undo_began& entry);
    void apply(const undo_resumed& entry);
    void apply(const undo_ended& entry);
    void apply(const step_imported& entry);
    void apply(const line_damaged& entry);

    void end_period(std::int64_t at, const std::optional<snapshot>& tree, bool is_its_own_end);
    period& begin_period(period::kind what, std::int64_t at, const std::optional<snapshot>& tree);
    void rest(std::int64_t at, const std::optional<snapshot>& tree_if_jobs_run);

    std::size_t entries_ = 0;
    std::size_t ended_jobs_ = 0;
    std::set<std::string> job_ids_;       ///< Each process that follows a job names it again.
    std::optional<step_outline> coming_;  ///< A turn that has yet to change anything.
    std::string last_prompt_;
};

}  // namespace whilst::tools::checkpointing
