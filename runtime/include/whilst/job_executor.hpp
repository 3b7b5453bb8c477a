#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace whilst {

using notice_handler = std::function<void(job_notice)>;

/// One command that an executor has started. Only `wait` is required.
class execution {
public:
    virtual ~execution() = default;

    /// Waits for the end; called once. When cancelled it stops the work, and then either throws `operation_aborted` or
    /// returns how the work really ended. Any other exception fails the job.
    virtual awaitable<job_end> wait(notice_handler on_notice) = 0;

    /// Waits, after the end, for whatever the command left running. When cancelled it stops that first.
    virtual awaitable<void> wait_for_leftovers() { co_return; }

    /// Turns a foreground command into `job`. False if it has ended meanwhile.
    virtual awaitable<bool> promote(const job_record& /*job*/) { co_return true; }

    /// Up to `limit` bytes of output from `offset`, or the latest ones.
    virtual awaitable<output_slice> read(std::optional<std::uint64_t> /*offset*/, std::size_t /*limit*/) {
        co_return output_slice{};
    }

    /// Types into an interactive job.
    virtual awaitable<void> type(std::string text);

    /// Lets the work outlive its owner, so that the cancellation which follows only stops waiting. With `leftovers`,
    /// a service and whatever the command leaves behind run on too. False if the work cannot outlive its owner.
    virtual bool release(bool /*leftovers*/) { return false; }
};

/// Runs commands somewhere: in local processes, on a cluster or, in tests, nowhere.
class job_executor {
public:
    virtual ~job_executor() = default;

    /// Starts `job`, which is a foreground command if it has no handle. If this throws, nothing runs.
    virtual awaitable<std::unique_ptr<execution>> start(const job_record& job) = 0;

    /// If `start` may return before a command has begun, waits until all have. It precedes a call that must come after.
    virtual awaitable<void> catch_up() { co_return; }

    /// Finds the work that an earlier process started. Null if it cannot be reached.
    /// Only an owner is sent notices, and only an owner's going stops a service.
    virtual awaitable<std::unique_ptr<execution>> attach(const job_record& /*job*/, bool /*as_owner*/) {
        co_return nullptr;
    }

    /// True if the executor writes its jobs' records and enforces their deadlines, as it must if they are to outlive
    /// the process. Otherwise the supervisor does both.
    virtual bool is_durable() const { return false; }

    /// An end that had a `storage_problem` is now safe in a conversation, and need be held no longer.
    virtual void forget(const std::string& /*job_id*/) {}

    /// Called once, when no execution is left.
    virtual awaitable<void> close() { co_return; }
};

}  // namespace whilst
