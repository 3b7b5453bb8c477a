#pragma once

#include "store/records/handle_counter.hpp"

#include <whilst/supervisor.hpp>

#include <list>

namespace whilst {

/// Gives a job its deadline and its handle, and keeps launches in order where that matters. The executor has the queue.
class scheduler {
public:
    /// `options.storage` is resolved, and `options` must outlive this.
    scheduler(const supervisor_options& options, const problem_handler& on_problem,
              std::function<std::size_t()> count_queued);

    /// Held from a job's submission until its executor has it.
    class launch_order {
    public:
        launch_order(scheduler& owner, const asio::any_io_executor& executor);
        launch_order(const launch_order&) = delete;
        launch_order& operator=(const launch_order&) = delete;
        ~launch_order();

        awaitable<void> until_first();

    private:
        std::list<launch_order*>& line_;
        std::list<launch_order*>::iterator place_;
        condition is_first_;
    };

    /// Whether, with the job that has just been counted, there are more than slots.
    bool is_over_limit() const { return options_.limits.max_jobs > 0 && slots_taken_ > options_.limits.max_jobs; }
    queue_limits limits() const { return {options_.limits.max_jobs, options_.limits.max_queued}; }

    bool has_room() const;
    /// Throws `background_capacity`.
    void require_room() const;
    void take_slot() { ++slots_taken_; }
    void free_slot() { --slots_taken_; }

    std::optional<duration> deadline_of(const job_spec& spec) const;
    /// The handle is durable, and so can never be given again.
    awaitable<std::string> next_handle();

private:
    const supervisor_options& options_;
    store::handle_counter handles_;
    std::function<std::size_t()> count_queued_;
    std::list<launch_order*> launching_;
    std::size_t slots_taken_ = 0;  ///< Queued jobs are counted too.
    bool has_folder_ = false;
};

}  // namespace whilst
