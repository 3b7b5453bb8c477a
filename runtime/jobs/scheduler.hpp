#pragma once

#include "runtime/async/semaphore.hpp"
#include "runtime/jobs/job_engine.hpp"
#include "runtime/jobs/queue/admission.hpp"

namespace whilst {

/// Takes one supervisor's jobs up to their executors: gives each its deadline and its handle, and keeps launches in
/// order where that matters. It counts no slots. Those are `admission`'s, whoever runs the job.
class scheduler {
public:
    explicit scheduler(job_engine& engine) : engine_(engine), launching_(engine.executor, 1) {}

    /// Held from a job's submission until its executor has it. Waiting on it waits for the earlier submissions.
    semaphore::permit join_launch_order() { return launching_.request(); }

    queue_limits limits() const { return {engine_.options.limits.max_jobs, engine_.options.limits.max_queued}; }
    std::optional<duration> deadline_of(const job_spec& spec) const;
    /// Whether a job of this conversation could start at once.
    bool has_room(const job_record& job) const { return has_free_slot(engine_.store, job.spec, limits()); }

    /// Gives `job` its handle and, if its executor has no queue, a slot. Throws `background_capacity`.
    awaitable<void> enrol(job_record& job);
    /// Undoes `enrol`, for a job that did not start.
    void withdraw(const job_record& job);
    /// Takes a slot on behalf of an executor that has no queue. False if there is none free.
    bool hold_slot(job_record job);
    void free_slot(const std::string& id) { held_.erase(id); }

    /// Throws unless `spec` can wait for each job in its `after`.
    void check_dependencies(const job_spec& spec) const;

private:
    bool needs_held_slot(const job_record& job) const;

    job_engine& engine_;
    semaphore launching_;
    std::map<std::string, admission> held_;
};

}  // namespace whilst
