#pragma once

#include "runtime/jobs/queue/admission.hpp"

#include <whilst/supervisor.hpp>

namespace whilst {

struct recording_tools {
    store::job_store jobs;
    std::shared_ptr<whilst::clock> clock;
    std::vector<std::string> secrets;
    std::shared_ptr<job_executor> inner;
};

/// The `durable_executor::type` of work that pauses without an owner.
inline constexpr const char* pausing_executor = "agent";

/// Connecting to this address asks the process that runs the job to cancel it.
inline std::string stop_address_of(const std::string& job_id) {
    return "whilst/" + job_id + "/stop";
}

/// One piece of work in this process, with the coroutine that sees it through whether or not anyone is waiting. It is
/// to such work what a keeper is to a command.
class recorded_work {
public:
    recorded_work(const asio::any_io_executor& executor, job_record job, recording_tools tools)
        : changed(executor), record(std::move(job)), tools_(std::move(tools)), started_(tools_.clock->now()) {}

    /// Claims `job`, and takes its slot or queues it. Throws as a start does.
    void store_start(const job_record& job, bool may_wait);

    /// Takes over a job that nobody runs. False if somebody does after all.
    bool store_resumption();

    static awaitable<void> see_through(std::shared_ptr<recorded_work> self);

    void stop(canceller who) {
        if (!stopped_by) stopped_by = who;
        changed.notify_all();
    }

    condition changed;
    job_record record;
    std::unique_ptr<execution> inner;  ///< Null until the work starts.
    std::vector<job_notice> notices;
    std::optional<canceller> stopped_by;
    bool is_pausing = false;  ///< The work is to stop, and leave no end.
    bool is_paused = false;

private:
    bool must_stop() const { return stopped_by || is_pausing; }
    awaitable<void> perform(job_end& end);
    void store_running();
    void keep(job_notice notice);
    awaitable<void> until_stop_or_deadline();
    awaitable<void> listen_for_stop();
    void store_end(job_end end);
    void try_to_store_end();

    recording_tools tools_;
    duration started_;
    std::optional<store::job_claim> claim_;
    std::optional<admission> admission_;
    store::descriptor stop_listener_;
    bool timed_out_ = false;
    bool has_run_before_ = false;
};

}  // namespace whilst
