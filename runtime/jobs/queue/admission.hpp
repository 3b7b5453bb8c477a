#pragma once

#include "store/base/descriptor.hpp"
#include "store/records/job_store.hpp"

#include <map>

namespace whilst {

/// One job's way from submission to its start, and its hold on a slot from then on. Whoever runs the job owns this, so
/// the queue needs no daemon, and whatever a dead process held is free at once. Nothing here blocks.
///
/// - A dependency's record says whether it has completed. Its *beacon*, a socket that listens and never accepts, only
///   wakes the waiters: closing it hangs up on them all.
/// - A slot is the name of such a socket, which only one process can have.
/// - A job that lacks only a slot locks the byte of `queue.lock` at its handle's number. It waits on the beacon of a
///   job with an earlier byte, so only the first in line watches the slots.
/// - A queued job also locks one of `max_queued` other bytes, which bounds the queue.
class admission {
public:
    enum class state { waiting, admitted, skipped };

    /// Lights the job's beacon.
    admission(store::job_store jobs, const job_record& job);

    /// Looks again, and takes a slot if it is this job's turn. Throws `storage_error`.
    state advance();

    /// The first `advance`, which also queues a job that has to wait. False unless it is admitted. Throws
    /// `background_capacity` if the queue is full, or it is not admitted and may not wait.
    bool enter(bool may_wait);

    /// After `waiting`: `advance` is due when this is readable, or after the delay if there is one.
    int signal() const { return signal_.get(); }
    std::optional<duration> retry_after() const { return retry_after_; }

    /// After `skipped`.
    job_end skipped_end() const;

    /// Wakes the dependents of a service, once its record says that it is ready. It gives up its slot, which they may
    /// need.
    void announce_ready() {
        beacon_ = {};
        slot_ = {};
    }

private:
    bool are_dependencies_met();
    bool is_met(const std::string& id, store::descriptor& beacon);
    bool take_slot();
    void join_queue();
    void join_line();
    std::optional<std::uint64_t> job_ahead();
    void watch(const std::string& address);
    void open_locks();

    store::job_store jobs_;
    queue_limits limits_;
    std::uint64_t number_;
    std::string scope_;
    std::uint64_t first_byte_;  ///< Of this queue's part of the file.
    std::map<std::string, store::descriptor> unmet_;
    std::string skip_reason_;

    store::descriptor slot_;
    store::descriptor beacon_;
    store::descriptor line_beacon_;
    store::descriptor locks_;
    std::vector<store::descriptor> watched_;
    store::descriptor signal_;
    bool is_blind_ = false;  ///< Something that it waits for cannot be watched.
    std::optional<duration> retry_after_;
};

/// Whether one of the slots that `job` could have is free. It takes none.
bool has_free_slot(const store::job_store& jobs, const job_spec& job, queue_limits limits);

/// Hangs up when the job ends, is ready or loses its runner. Empty if it cannot be watched from here.
store::descriptor watch_job(const std::string& id);

}  // namespace whilst
