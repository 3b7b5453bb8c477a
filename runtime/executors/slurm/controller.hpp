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
    /// `place` is resolved.
    controller(processes helpers, storage place);

    /// What the script leaves behind runs on.
    awaitable<helper_result> run(std::string script);

    /// Asks again only if the last answer, which the workspace's processes share, is older than `most_age`.
    awaitable<const queue_view*> view(duration most_age);

private:
    void read_shared_view();

    storage place_;
    processes helpers_;
    semaphore commands_;
    semaphore one_look_;
    std::int64_t tried_at_ = 0;  ///< A call that is slow, or is cancelled, counts too.
    queue_view view_;
};

}  // namespace whilst::slurm
