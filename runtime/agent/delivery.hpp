#pragma once

#include "agent/inbox.hpp"
#include "agent/services.hpp"

#include <map>
#include <unordered_set>

namespace whilst {

/// Carries news of jobs, and the host's events, into the history exactly once.
///
/// A job's record is the outbox, and the history is the acknowledgement: each entry lists the event ids that it
/// delivers, and an event whose id is listed is dropped.
class delivery {
public:
    explicit delivery(const agent_services& services)
        : services_(services), inbox_(services.executor), noticed_(services.executor) {}

    /// Counts a job as pending, unless it is a service with nothing to announce.
    void expect(const job_record& job);
    /// Whether the job's end is already waiting to be delivered.
    bool knows(const job_record& job) const { return inbox_.has(job.event_id()); }
    void on_end(const job_record& job);
    void on_notice(const job_record& job, const job_notice& notice);
    void post(host_event event);

    /// How many jobs the run would wait for.
    std::size_t pending_jobs() const { return pending_.size(); }
    /// Whether an event is waiting that the model should be woken for.
    bool has_news();
    /// Appends the waiting events as one batch, or as many as fit in `room` bytes. False if there were none.
    awaitable<bool> deliver(std::size_t room);

    /// Waits for an event or a `wake`. It is only now that a silent job is worth mentioning.
    /// Throws `storage_error` if the disk hides the state of every pending job.
    awaitable<void> sleep();
    void wake() { inbox_.wake(); }

    /// Waits until one of these jobs has stalled, or is a service with a line to tell.
    awaitable<void> until_attention_needed(std::span<const std::string> job_ids);

    /// Lets go of the delivered ends that a keeper or a spare record still holds. Call it once the history is synced.
    void release_unstored();

    /// Whilst set, ends are of jobs that ended before this process started.
    bool catching_up = false;

private:
    void push_news(const job_record& job, const job_notice& notice);
    void mention_silence(const std::function<bool(const std::string&)>& is_awaited);
    void drop_delivered();

    const agent_services& services_;
    inbox inbox_;
    condition noticed_;
    std::unordered_set<std::string> pending_;
    std::unordered_set<std::string> outdated_;  ///< The ids of queued stalls that are over.
    std::map<std::string, job_news> silent_;
    std::map<std::string, std::string> unreadable_;  ///< Why, by job id.
    std::map<std::string, std::string> unstored_;    ///< Job ids, by the id of the end's event.
};

}  // namespace whilst
