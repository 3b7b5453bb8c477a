#pragma once

#include "runtime/async/semaphore.hpp"
#include "runtime/jobs/executor_registry.hpp"
#include "store/records/job_store.hpp"

namespace whilst {

/// Finds out how jobs that nobody here is following stand, and brings their records up to date.
class recovery {
public:
    /// `options.storage` is resolved. Both must outlive this.
    recovery(const asio::any_io_executor& executor, const supervisor_options& options,
             const executor_registry& executors);

    /// Imports what format 1 kept in the workspace, the first time. Problems are reported.
    awaitable<void> prepare();
    /// The same, but throws if this job is there and cannot be imported.
    awaitable<void> prepare_for(std::string job_id);

    /// Asks the job's executor. A job with a damaged record that nothing runs is given as ended, and not stored.
    awaitable<probe_result> probe(job_record job);
    /// Ends a job that a probe has found gone: as its conversation has it, if `may_be_logged`, or else as interrupted.
    /// The record has no end if somebody has taken the job meanwhile, or its conversation cannot be read.
    awaitable<job_record> record_gone(job_record job, bool may_be_logged);

    /// The stored record, brought up to date if the job has ended or gone. Nothing if there is no record.
    awaitable<std::optional<job_record>> load_current(std::string id);

    /// If one of these jobs, whose ends the conversation holds, has a missing or outdated record, rebuilds all such.
    /// Problems are reported.
    awaitable<void> rebuild_if_behind(std::string conversation_id, std::vector<std::string> job_ids);

    /// A job that is being retried meets the same problem every time, so a repeat is dropped.
    void report(std::string_view problem);

private:
    /// Stores the ends that the conversation holds, and that a record lacks. `sought`, if it is one of them, gets its
    /// end even if the disk refuses it. Throws if the conversation is unusable.
    awaitable<void> rebuild(std::string conversation_id, job_record* sought);
    void interrupt(job_record& job) const;
    void rebuild_record(const job_record& logged, std::int64_t pruned_at);

    const supervisor_options& options_;
    const executor_registry& executors_;
    store::job_store store_;
    semaphore one_at_a_time_;
    bool is_prepared_ = false;
    std::string last_problem_;
};

/// The probe for work that runs on this machine, whose runner holds the job's claim.
probe_result probe_by_claim(const store::job_store& jobs, const std::string& id);

}  // namespace whilst
