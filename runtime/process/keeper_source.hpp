#pragma once

#include "runtime/async/semaphore.hpp"
#include "runtime/process/keeper_execution.hpp"
#include "runtime/process/launcher_client.hpp"

#include <whilst/process.hpp>

namespace whilst {

/// Starts every process of a workspace, each under a keeper: commands, jobs and helper processes.
class keeper_source {
public:
    /// `place` is resolved.
    keeper_source(const asio::any_io_executor& executor, storage place, process_options options,
                  std::vector<std::string> secrets, std::shared_ptr<clock> timer);

    /// Has a keeper run `job`. For a helper process, `streams` are its stdin and its stdout.
    /// Throws the keeper's refusal, or `shell_start_failed`.
    awaitable<std::unique_ptr<keeper_execution>> start(const job_record& job, std::span<const int> streams = {});
    /// Waits for the launchers to exit, unless they have keepers that are to outlive this process.
    awaitable<void> close();

    const storage& place() const { return place_; }
    const std::shared_ptr<clock>& timer() const { return clock_; }

private:
    /// A launcher, and its keepers that stand by with a shell loaded. Such a keeper has run nothing. The host has only
    /// its socket, on which nothing waits, and it exits when that is closed.
    struct lane {
        launcher_client launcher;
        std::deque<store::descriptor> standing_by{};

        /// The keeper that has stood by longest. Empty if there is none.
        store::descriptor take_standby();
        void refill(const keeper::msg::prepare& setting);
    };

    lane& lane_of(const job_record& job) { return job.spec.bash.sandbox ? confined_ : plain_; }
    awaitable<std::unique_ptr<keeper_execution>> start_once(const job_record& job, std::span<const int> streams);

    asio::any_io_executor executor_;
    storage place_;
    process_options options_;
    std::vector<std::string> secrets_;
    std::shared_ptr<clock> clock_;
    lane plain_;
    /// Confined commands may signal their launcher's other commands, so those must be confined too.
    lane confined_;
    semaphore starts_;
    bool keepers_remain_ = false;
};

}  // namespace whilst
