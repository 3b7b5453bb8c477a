#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>

#include <string>
#include <string_view>

namespace whilst {

/// Hears of one conversation's turns, so that what they change can be undone. A failure to save is told to the user,
/// and never fails the run, so these throw only if they are cancelled.
class change_recorder {
public:
    virtual ~change_recorder() = default;

    /// The user has sent a message, which begins a turn. Its secrets are masked.
    virtual void on_message(std::string_view text) = 0;
    /// The model has been asked for a reply, and so is at work.
    virtual void on_request() = 0;
    /// Runs beside a run until it is cancelled, and saves ahead whilst the model writes.
    virtual awaitable<void> work_ahead() = 0;

    /// Awaited before each call that may change a file, or that starts a job which may.
    virtual awaitable<void> before_change() = 0;
    /// Round a command, a hook or a tool that may change any file. Several may run at once.
    virtual void before_command() = 0;
    virtual void after_command() = 0;
    /// Round a file tool's write. `subagent` is the id of the subagent that made it, or is empty.
    virtual void before_write(const std::string& path) = 0;
    virtual void after_write(const std::string& path, const std::string& subagent) = 0;

    virtual void on_job_start(const job_record& job) = 0;
    virtual void on_job_end(const job_record& job) = 0;

    /// The model has stopped, or waits for its jobs.
    virtual awaitable<void> on_rest() = 0;
    /// The same, for a run that is over or an agent that has closed. Nothing can cancel that, so it waits only briefly
    /// for another process.
    virtual awaitable<void> on_end() = 0;
};

}  // namespace whilst
