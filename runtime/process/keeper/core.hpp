#pragma once

#include "runtime/linux/system.hpp"
#include "runtime/process/keeper/output_watch.hpp"
#include "runtime/process/keeper/process_tree.hpp"
#include "runtime/process/keeper/recorder.hpp"
#include "runtime/process/keeper/shell.hpp"

#include <poll.h>

namespace whilst::keeper {

/// How a keeper takes orders and gives news.
class channel {
public:
    virtual ~channel() = default;

    /// Adds the descriptors that are to wake the keeper, and returns when it must wake regardless.
    virtual instant watch(std::vector<pollfd>& watched) = 0;
    /// Called after each wake-up, with the entries that `watch` added.
    virtual void serve(const pollfd* events) = 0;
    virtual void on_signal(int number) = 0;
    virtual void on_notice(const job_notice& notice) = 0;
    /// Must pass `end` to `recorder::finish`, and may amend it first.
    virtual void on_end(job_end end) = 0;

    /// The grace of processes that outlast the shell. With none, they run on after the end.
    virtual std::optional<duration> leftover_grace() const { return std::nullopt; }
    /// The keeper does not exit until this holds.
    virtual bool is_flushed() const { return true; }
};

/// Sees one command through: logs its output, keeps its deadline and reaps its processes. It alone decides between
/// exit, timeout and cancel, and it has no periodic wake-up.
class core {
public:
    /// `signals` must take SIGCHLD.
    core(msg::start given, const os::signal_reader& signals, channel& owner);

    const job_record& job() const { return recorder.record(); }
    bool is_queued() const { return job().queued && !job().end; }

    /// Readies a shell that runs nothing until `go`. `standby` was started ahead, and is used if it fits. `streams` are
    /// a helper process's stdin and stdout. Throws as `shell` does.
    void load_shell(std::unique_ptr<shell> standby = nullptr, std::vector<store::descriptor> streams = {});
    void go();
    /// Starts a queued job, or ends it as failed.
    void start_queued();
    void fail_to_start(const error& failure);
    void end_unstarted(job_end end);

    /// Returns once the command and all that it started are gone, and its end is stored.
    void run();

    /// The first verdict stands, unless the shell has exited already.
    void stop(job_status verdict);
    void cancel(canceller who);
    /// Throws `background_job_state` if too much input is waiting.
    void type(std::string_view text);

    msg::start order;
    keeper::recorder recorder;
    output_watch watch;
    process_tree tree;

private:
    bool is_live_job() const { return recorder.is_job() && !job().queued && !job().end && !tree.is_stopping(); }
    /// Promotion changes it.
    instant deadline() const { return shell_ && job().spec.timeout ? started_ + *job().spec.timeout : never; }
    instant next_wake(instant now) const;
    void advance(instant now);
    bool pump();
    void conclude();

    const os::signal_reader& signals_;
    channel& channel_;
    std::unique_ptr<shell> shell_;  ///< Null until the job starts.
    std::string untyped_;
    instant started_;
    instant rest_until_;
    instant stragglers_until_ = never;
    std::optional<job_status> verdict_;
    std::optional<canceller> cancelled_by_;
};

}  // namespace whilst::keeper
