#pragma once

#include "runtime/jobs/scheduler.hpp"

namespace whilst {

/// A command that its caller waits for. It has no handle and no record, unless it is promoted to a job.
class foreground_command {
public:
    foreground_command(job_engine& engine, job_record command, foreground_options how, scheduler& slots);

    /// Runs the command until it has ended or become a job, which holds a slot. Gives its execution, or null.
    awaitable<std::shared_ptr<durable_execution>> run(durable_executor& executor);
    /// Lets the caller have the outcome.
    void finish();

    void stop(canceller who);
    /// False if the command may not become a job, or there is no slot for one.
    bool request_promotion();

    /// Cancellable.
    awaitable<void> until_finished() {
        return changed_.until([this] { return is_finished_; });
    }
    /// Has an end, or else a handle. Throws the failure to start, if there was one.
    const job_record& outcome() const;
    const job_record& record() const { return record_; }
    /// Null until it has started.
    const std::shared_ptr<durable_execution>& work() const { return work_; }
    std::optional<canceller> stopped_by() const { return stopped_by_; }

private:
    awaitable<void> collect_end();
    awaitable<void> until_promotion_is_due();
    awaitable<void> until_promotion_is_asked();
    awaitable<void> try_promotion();

    job_record record_;
    std::optional<duration> job_timeout_;  ///< Its deadline, should it become a job.
    foreground_options how_;
    scheduler& scheduler_;
    recovery& problems_;
    clock& clock_;
    condition changed_;
    std::shared_ptr<durable_execution> work_;
    std::exception_ptr start_failure_;
    std::optional<canceller> stopped_by_;
    bool promotion_asked_ = false;
    bool is_finished_ = false;
};

}  // namespace whilst
