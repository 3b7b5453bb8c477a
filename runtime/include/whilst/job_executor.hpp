#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace whilst {

class processes;

using notice_handler = std::function<void(job_notice)>;

/// One piece of work that an executor has started. Only `wait` is required.
class execution {
public:
    virtual ~execution() = default;

    /// Waits for the end; called once. When cancelled it stops the work, and then either throws `operation_aborted` or
    /// returns how the work really ended. Any other exception fails the job.
    virtual awaitable<job_end> wait(notice_handler on_notice) = 0;

    /// Turns a foreground command into `job`. False if it has ended meanwhile.
    virtual awaitable<bool> promote(const job_record& /*job*/) { co_return true; }
    /// Up to `limit` bytes of output from `offset`, or the latest ones.
    virtual awaitable<output_slice> read(std::optional<std::uint64_t> /*offset*/, std::size_t /*limit*/) {
        co_return output_slice{};
    }
    /// Types into an interactive job.
    virtual awaitable<void> type(std::string text);
};

/// Runs work for as long as this process lives. The supervisor keeps its records and its deadlines.
class job_executor {
public:
    virtual ~job_executor() = default;

    /// Starts `job`, which is a foreground command if it has no handle. If this throws, nothing runs.
    virtual awaitable<std::unique_ptr<execution>> start(const job_record& job) = 0;
    /// Called once, when no execution is left.
    virtual awaitable<void> close() { co_return; }
};

/// Work of a `durable_executor`. Its `wait` differs: cancelling that stops only the waiting, it may be called again,
/// and an exception means that contact was lost, after which the job is probed.
class durable_execution : public execution {
public:
    /// Whether it had yet to start when it was launched or attached to. A `started` notice follows if it does.
    virtual bool is_queued() const { return false; }

    /// Asks the work to stop. `wait` then gives how it really ended.
    virtual void stop(canceller who) = 0;
    /// Lets the work outlive its owner, and makes the waits end. With `leftovers`, a service and whatever the command
    /// leaves behind run on too. False if the work cannot outlive its owner.
    virtual bool release(bool leftovers) = 0;
    /// Waits, after the end, for whatever the work left running, or until `stop` or `release` has dealt with that.
    virtual awaitable<void> wait_for_leftovers() { co_return; }
};

/// What an executor can say of a job that it is not following.
struct probe_result {
    enum class state {
        running,      ///< Or queued.
        ended,        ///< `record` has the end.
        gone,         ///< It is certain that nothing runs it and that it left no end. Only this interrupts a job.
        unreachable,  ///< There is no telling for now. `reason` says why.
        foreign,      ///< This program will never be able to tell. `reason` says why.
    };

    state found = state::unreachable;
    std::optional<job_record> record{};  ///< As it is stored, if it is.
    std::string reason{};
};

/// What an executor can tell a person of one of its jobs. Any part may be empty.
struct job_placement {
    bool is_paused = false;  ///< It outlives its agent but runs inside one, as a subagent does, and none has it now.
    std::string machine{};   ///< Where it runs or ran, if that is not here.
    std::string awaited{};   ///< Whilst it is queued: what it needs besides its `after`, such as `a node`.
    std::vector<std::pair<std::string, std::string>> facts{};  ///< Each is a label and its value.
};

/// Runs work that can outlive this process, so it writes its jobs' records and enforces their deadlines itself.
class durable_executor : public job_executor {
public:
    /// Stored as `job_record::executor`, so that a later process asks the right one.
    virtual std::string type() const = 0;

    /// Whether it holds a job back until its `after` and its `limits` allow. Otherwise the supervisor refuses such a
    /// job.
    virtual bool has_queue() const { return false; }

    /// False if its jobs run elsewhere, and so do not count against `max_jobs`.
    virtual bool takes_slots() const { return true; }

    /// Whether it honours `bash_options::sandbox`. Otherwise the supervisor refuses such a job.
    virtual bool can_confine() const { return false; }

    /// Whether some process holds each job's claim for as long as the job lives. See `job_record::lives_by_claim`.
    virtual bool holds_claims() const { return false; }

    /// Called once, before any other use, with the workspace's way to run the programs that the executor needs.
    virtual void open(const processes& /*helpers*/) {}

    /// As `start`. The record is stored before the work begins.
    virtual awaitable<std::unique_ptr<durable_execution>> launch(const job_record& job) = 0;
    /// An exception counts as `unreachable`, or as `foreign` if its code is `newer_format`. `damaged_file` says that
    /// nothing runs the job and that its record is unusable.
    virtual awaitable<probe_result> probe(const job_record& job) = 0;
    /// Follows work that a probe has found running. Null if that cannot be done just now, and an exception if it is of
    /// no use to try again soon. Only an owner is sent notices, and only an owner's going stops a service.
    virtual awaitable<std::unique_ptr<durable_execution>> attach(const job_record& /*job*/, bool /*as_owner*/) {
        co_return nullptr;
    }
    /// From the record and what is at hand, with no waiting.
    virtual job_placement placement_of(const job_record& /*job*/) const { return {}; }

    /// An end that had a `storage_problem` is now safe in a conversation, and need be held no longer.
    virtual void forget(const std::string& /*job_id*/) {}

private:
    awaitable<std::unique_ptr<execution>> start(const job_record& job) final { co_return co_await launch(job); }
};

/// A job's live output, which the model and `whilst jobs logs` can read whilst it runs.
class job_output {
public:
    virtual ~job_output() = default;
    virtual void write(std::string_view text) = 0;
    /// The record as it was when the work started or was promoted. Whilst it is a foreground command, it has no handle.
    virtual const job_record& job() const = 0;
    /// From now on the job pauses without an owner, and a later process has that `job_kind` go on with it from
    /// `arguments`. It does nothing for a foreground command.
    virtual void resume_as(std::string /*kind*/, json::object /*arguments*/) {}
};

/// Gives the job's result, or fails it by throwing. It is cancelled at its deadline, by a cancel, or by a close.
/// It outlives the call that made it, so it must own what it uses.
struct job_work {
    std::function<awaitable<std::string>(job_output&)> run;
    /// Without an owner the job is paused, and not lost: the work is cancelled, and a later process runs it again.
    bool is_resumable = false;
};

/// The spec of a job that is a coroutine on the agent's executor, for `tool_context::submit`, `run_command` or a
/// supervisor. After a crash it is `interrupted`, and is not run again.
job_spec coroutine_job(std::string description, std::function<awaitable<std::string>(job_output&)> run);

}  // namespace whilst
