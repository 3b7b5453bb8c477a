#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>

#include <functional>

namespace whilst {

/// A job's live output, which the model and `whilst jobs logs` can read whilst it runs.
class job_output {
public:
    virtual ~job_output() = default;
    virtual void write(std::string_view text) = 0;
};

/// Gives the job's result, or fails it by throwing. It is cancelled at its deadline, by a cancel, or by a close.
/// It outlives the call that made it, so it must own what it uses.
struct job_work {
    std::function<awaitable<std::string>(job_output&)> run;
};

/// The spec of a job that is a coroutine on the agent's executor, for `tool_context::submit`, `run_command` or a
/// supervisor. After a crash it is `interrupted`, and is not run again.
job_spec coroutine_job(std::string description, std::function<awaitable<std::string>(job_output&)> run);

}  // namespace whilst
