#pragma once

#include "runtime/agent/event_queue.hpp"
#include "runtime/agent/job_graph.hpp"
#include "runtime/conversation/inbox.hpp"
#include "runtime/workspace/guest.hpp"

#include <map>
#include <unordered_set>

namespace whilst {

/// Carries news of jobs, and the host's events, into the history exactly once.
///
/// A job's record is the outbox, and the history is the acknowledgement: each entry lists the event ids that it
/// delivers, and an event whose id is listed is dropped.
class delivery {
public:
    /// `owner` must outlive it.
    explicit delivery(guest& owner);

    /// Takes over the jobs whose ends the history lacks, and completes once each has been looked for.
    awaitable<void> adopt_jobs();

    void on_start(const job_record& job);
    void on_end(const job_record& job);
    void on_notice(const job_record& job, const job_notice& notice);
    void post(inbox_item event);
    /// How many of the host's events are waiting.
    std::size_t posted_count() const;

    /// How many jobs the run would wait for. Those behind a service that has stalled are not among them.
    std::size_t pending_jobs() const;
    /// Whether an event is waiting that the model should be woken for.
    bool has_news();
    /// Appends the waiting events as one batch, or as many as fit in `room` bytes. False if all were quiet.
    awaitable<bool> deliver(std::size_t room);

    /// Waits for an event or a `wake`. It is only now that a silent job is worth mentioning.
    awaitable<void> sleep();
    /// Throws `storage_error` if the state of every pending job is hidden.
    void throw_if_all_unreachable();
    void wake() { queue_.wake(); }

    /// Waits until one of these jobs has stalled.
    awaitable<void> until_attention_needed(std::span<const std::string> job_ids);

    /// As `tool_context::until_ready`. For a service that may match many times, it takes a line that the model lacks.
    awaitable<void> until_ready(const job_record& service);
    /// Waits for an event that would wake the model, and that a wait for `job_ids` is not meant to sleep through.
    awaitable<void> until_other_news(std::span<const std::string> job_ids);
    /// Whether any of these jobs is pending, and can be seen to end.
    bool awaits_any(std::span<const std::string> job_ids) const;
    awaitable<void> until_none_awaited(std::span<const std::string> job_ids);

    /// Lets go of the delivered ends that a keeper could not store. Call it once the history is synced.
    void acknowledge_unstored();

private:
    /// An event, with its job's output as the hooks have left it.
    struct filtered_event {
        event_queue::event_ptr event;
        std::string output;
    };

    void expect(const job_record& job);
    awaitable<std::vector<filtered_event>> filter_batch(std::size_t most);
    void push_news(const job_record& job, const job_notice& notice);
    void mention_silence(const std::function<bool(const std::string&)>& is_awaited);
    void drop_delivered();
    bool can_wait(const runtime_event& event, bool has_pending) const;
    void expect_consequences(const job_record& ended);

    guest& owner_;
    history& history_;
    observer& watcher_;
    event_queue queue_;
    condition noticed_;
    std::unordered_set<std::string> pending_;
    /// Services that the model has been told are stalled, and that have yet to be ready.
    std::unordered_set<std::string> stalled_services_;
    job_graph graph_;
    std::unordered_set<std::string> ending_;  ///< Jobs whose ends belong in one batch with an end that is here.
    std::map<std::string, job_news> silent_;
    std::map<std::string, std::string> unreachable_;  ///< Why, by job id.
    std::vector<job_record> unstored_;
    bool catching_up_ = false;  ///< Ends are of jobs that ended before this process started.
};

}  // namespace whilst
