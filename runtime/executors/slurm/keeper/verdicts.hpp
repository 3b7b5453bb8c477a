#pragma once

#include <whilst/job.hpp>

#include <map>

/// What Slurm's words mean for a job. Nothing here does I/O or reads a clock. Times are as `unix_time` gives them.
namespace whilst::slurm {

struct listed_job {
    std::string state{};  ///< Empty if Slurm does not have the job.
    std::string reason{};

    bool is_over() const;
};

/// The user's jobs, as `squeue` last gave them.
struct queue_view {
    std::int64_t asked_at = 0;
    std::string problem{};                     ///< If set, nothing is known.
    std::map<std::string, listed_job> jobs{};  ///< By our id.

    listed_job listing_of(const std::string& id) const { return jobs.contains(id) ? jobs.at(id) : listed_job{}; }
    /// Why `job` is pending, or why that is unknown. Otherwise empty.
    std::string reason_for(const job_record& job) const;
};

/// The first line is the time, and then any problem. Each other has a job's name, its state and a reason.
queue_view parse_queue(std::string_view stored);

/// Since when a started job has been missing, and its heartbeat then.
struct absence {
    std::int64_t beat = 0;
    std::int64_t at = 0;
};

/// What the files say of a submitted job that has no end.
struct job_facts {
    std::int64_t sent_at = 0;
    std::optional<bool> has_begun{};  ///< Unknown until the claim has been tried.
    std::int64_t heartbeat = 0;
    absence missing{};  ///< Zero if the job has not been missed.
    std::optional<canceller> cancelled_by{};
    std::string messages{};  ///< What Slurm wrote to the job's own output file.
};

struct verdict {
    enum class action { wait, try_claim, note_absence, end };

    action next = action::wait;
    job_end end{};  ///< For `end`. Its content follows the job's output.
};

/// One step in finding out whether a job died without a word. Ask again once the action has changed the facts.
verdict judge(const std::string& id, const job_facts& facts, const queue_view& queue, std::int64_t now);

/// Amends the end of a job that Slurm has stopped, which only its `messages` tell. An end that whilst chose stands.
void apply_stop_reason(job_end& end, std::string_view messages, std::optional<canceller> cancelled_by);

}  // namespace whilst::slurm
