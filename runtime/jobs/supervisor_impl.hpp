#pragma once

#include <whilst/error.hpp>
#include <whilst/store/handle_counter.hpp>
#include <whilst/store/job_store.hpp>
#include <whilst/supervisor.hpp>

#include <deque>
#include <unordered_map>
#include <unordered_set>

namespace whilst {

/// One command that the supervisor is looking after. Its coroutine, `supervise`, alone moves it forward; everyone else
/// sets a request in it and waits on `changed`.
struct job_entry {
    enum class relation {
        started,  ///< We started it.
        adopted,  ///< An earlier process started it, and it is ours now.
        visited,  ///< It is somebody else's, and we are only waiting on it.
    };

    job_entry(const asio::any_io_executor& executor, job_record job, relation how)
        : record(std::move(job)), ours(how), changed(executor) {}

    bool is_job() const { return !record.handle.empty(); }

    /// Throws the failure to start, if there was one.
    awaitable<void> until_started() {
        while (starting) co_await changed.wait();
        if (start_failure) std::rethrow_exception(start_failure);
    }

    awaitable<void> until_finished() {
        while (!finished) co_await changed.wait();
    }

    void request_stop() {
        if (!stop_reason) stop_reason = job_status::cancelled;
        changed.notify_all();
    }

    const job_record& ended_record() const {
        if (start_failure) std::rethrow_exception(start_failure);
        if (!record.end) throw error(errc::background_closed, record.handle + " was left running");
        return record;
    }

    job_record record;
    relation ours;
    condition changed;
    std::shared_ptr<execution> work;
    std::optional<store::job_claim> claim;  ///< Held for an executor that keeps no records.

    std::optional<job_status> stop_reason;     ///< The first request to stop wins.
    std::optional<duration> promoted_timeout;  ///< A foreground command's deadline, should it become a job.
    bool may_promote = false;
    bool promotion_wanted = false;
    bool promoting = false;
    std::vector<job_notice> held_notices;  ///< Those that came before the promotion was complete.
    bool holds_slot = false;
    bool starting = true;
    bool released = false;  ///< It was left running when we closed.
    bool finished = false;
    duration unreadable_for{};
    std::exception_ptr start_failure;
    std::string disk_problem;  ///< What hid its state at the last attempt to reconnect.
};

class supervisor::impl : public std::enable_shared_from_this<impl> {
public:
    using entry = std::shared_ptr<job_entry>;

    impl(const asio::any_io_executor& executor, supervisor_options options);

    // supervisor.cpp: what callers ask for.
    awaitable<job_record> submit(job_spec spec);
    awaitable<job_record> wait(std::string id);
    awaitable<job_record> cancel(std::string id);
    awaitable<output_slice> read(std::string id, std::optional<std::uint64_t> offset, std::size_t limit);
    awaitable<void> type(std::string id, std::string text);
    awaitable<void> close(close_mode mode);
    void adopt(job_record known);
    std::optional<job_record> find(const std::string& id) const;
    std::vector<job_record> running() const;

    // foreground.cpp: a command that is waited for, until it becomes a job.
    awaitable<job_record> run(job_spec spec, foreground_options how);
    bool promote();

    /// Drops the callbacks, for when what they refer to goes away.
    void mute();
    /// The job's end is safe in a conversation, so neither its keeper nor its spare need hold it.
    void forget(const std::string& id);
    /// Stops every job of ours, and waits until they have ended.
    awaitable<void> cancel_all();
    /// Waits until every job has been started or found.
    awaitable<void> settle();
    /// Waits until the commands of the jobs that have been started have begun.
    awaitable<void> catch_up() { return options_.executor->catch_up(); }
    /// The job with this id, if one was recorded, even by a keeper that is doing so at this moment.
    awaitable<std::optional<job_record>> recover(std::string id);

private:
    entry admit(job_spec spec, bool as_job);
    entry track(job_record record, job_entry::relation ours);
    entry look_up(const std::string& id);
    bool has_room() const;
    std::optional<duration> job_timeout(const job_spec& spec) const;
    awaitable<void> await_promotion(entry job, std::optional<duration> after);
    awaitable<void> try_promotion(entry job);
    std::vector<entry> entries() const;

    // job_life.cpp: what happens to one job.
    static awaitable<void> supervise(std::shared_ptr<impl> self, entry job);
    awaitable<void> launch(job_entry& job);
    awaitable<void> assign_handle(job_record& record);
    void record_start(job_entry& job, const job_record& record);
    awaitable<std::optional<job_end>> follow(job_entry& job);
    awaitable<std::optional<job_end>> reconnect(job_entry& job);
    std::optional<job_end> end_despite(job_entry& job, const error& failure);
    bool is_abandoned(const std::string& id);
    awaitable<std::optional<job_end>> await_end(job_entry& job);
    awaitable<void> collect(job_entry& job, std::optional<job_end>& end);
    awaitable<void> await_stop(job_entry& job);
    awaitable<void> await_stop_or_deadline(job_entry& job);
    awaitable<void> await_deadline(job_entry& job);
    awaitable<void> linger(entry job);
    awaitable<void> await_close(job_entry& job, execution& work);
    void record_end(job_entry& job);
    void store_end(job_entry& job);
    void retire(job_entry& job);
    void report(std::string_view problem);
    void count_unreadable_time(job_entry& job, duration more) const;
    void notify(job_entry& job, const job_notice& notice) const;

    asio::any_io_executor executor_;
    supervisor_options options_;
    store::job_store store_;
    store::handle_counter handles_;
    std::unordered_map<std::string, entry> entries_;
    std::unordered_set<entry> lingering_;  ///< They have ended, but what they left running may not have.
    /// The last jobs to end, so that they can be asked about even if `.whilst/` has been deleted or the disk is full.
    std::deque<job_record> recent_;
    std::size_t slots_taken_ = 0;
    std::string last_problem_;
    task_group tasks_;
    std::optional<close_mode> closing_;
    bool closed_ = false;
    condition close_changed_;
};

}  // namespace whilst
