#pragma once

#include "runtime/async/semaphore.hpp"

#include <whilst/supervisor.hpp>

namespace whilst::slurm {

struct listed_job {
    std::string state;
    std::string reason;

    bool is_over() const;
};

/// The user's jobs, as `squeue` last gave them.
struct queue_view {
    std::int64_t asked_at = 0;
    std::string problem;                                  ///< If set, nothing is known.
    std::map<std::string, listed_job, std::less<>> jobs;  ///< By our id.
};

/// Runs Slurm's programs, a few at a time, under local keepers and without model keys.
class controller {
public:
    /// `options.storage` is resolved.
    controller(const asio::any_io_executor& executor, const supervisor_options& options);

    /// `answer` has its stdout, and `content` its stderr. What it leaves behind runs on.
    awaitable<job_end> run(std::string script);

    /// Asks again only if the last answer, which the workspace's processes share, is older than `most_age`.
    awaitable<const queue_view*> view(duration most_age);

    awaitable<void> close() { return local_->close(); }

private:
    awaitable<job_end> run_in_turn(std::string script);
    void read_shared_view();

    storage place_;
    std::shared_ptr<durable_executor> local_;
    semaphore commands_;
    semaphore one_look_;
    std::size_t running_ = 0;
    std::int64_t tried_at_ = 0;  ///< A call that is slow, or is cancelled, counts too.
    queue_view view_;
};

}  // namespace whilst::slurm
