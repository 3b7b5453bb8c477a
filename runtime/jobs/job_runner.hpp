#pragma once

#include "runtime/jobs/job_engine.hpp"
#include "runtime/jobs/job_machine.hpp"

namespace whilst {

/// One job that a supervisor follows. `run` performs what its machine decides; everyone else makes a request or waits.
class job_runner {
public:
    /// The supervisor, as a job needs it.
    class owner {
    public:
        virtual ~owner() = default;
        /// Gives `job` its handle, and starts it.
        virtual awaitable<std::unique_ptr<durable_execution>> launch(job_record& job) = 0;
        virtual awaitable<std::unique_ptr<durable_execution>> attach(job_record job, bool as_owner) = 0;
        virtual void on_started(const job_record& job) = 0;
        virtual void on_notice(const job_runner& job, const job_notice& notice) = 0;
        /// Called in the step in which the job ends, fails to start or is left running.
        virtual void on_finished(const job_runner& job) = 0;
    };

    job_runner(job_engine& engine, job_record job, job_machine::relation ours, owner& supervisor);

    /// Takes over a foreground command, in place of starting the job.
    void take_over(std::shared_ptr<durable_execution> work);
    /// Follows the job until it is finished. Gives the execution, if the job is ours and ended under it.
    awaitable<std::shared_ptr<durable_execution>> run();

    void cancel(canceller who);
    void close(close_mode mode);

    /// These are cancellable. The first throws the failure to start, if there was one.
    awaitable<void> until_located();
    awaitable<void> until_finished() {
        return changed_.until([this] { return is_finished_; });
    }
    /// Until it is finished, or proves to be out of reach.
    awaitable<void> until_stopped() {
        return changed_.until([this] { return is_finished_ || machine_.is_out_of_reach(); });
    }

    const job_record& record() const { return record_; }
    /// Throws `background_closed` if the job was left running.
    const job_record& ended_record() const;
    /// Null whilst the job is not being followed.
    std::shared_ptr<durable_execution> work() const { return work_; }
    bool is_ours() const { return machine_.ours() != job_machine::relation::visited; }
    bool is_located() const { return machine_.is_located(); }
    bool is_finished() const { return is_finished_; }

private:
    using event = job_machine::event;

    awaitable<event> perform(job_machine::action step);
    awaitable<event> start();
    awaitable<event> probe();
    awaitable<event> attach();
    awaitable<event> wait();
    awaitable<event> back_off();
    awaitable<event> record_gone();
    void give_orders();
    void hear(const job_notice& notice);

    job_record record_;
    job_machine machine_;
    owner& owner_;
    recovery& recovery_;
    clock& clock_;
    condition changed_;
    std::shared_ptr<durable_execution> work_;
    std::exception_ptr start_failure_;
    std::string hidden_because_;
    bool is_finished_ = false;
};

/// The failure in flight, with one of the codes that a start is documented to fail with.
std::exception_ptr as_start_failure();

}  // namespace whilst
