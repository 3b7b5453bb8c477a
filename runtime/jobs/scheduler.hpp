#pragma once

#include <whilst/store/handle_counter.hpp>
#include <whilst/supervisor.hpp>

namespace whilst {

/// Decides whether a job may start, and gives it its deadline and its handle.
class scheduler {
public:
    /// `options.storage` is resolved, and `options` must outlive this.
    scheduler(const supervisor_options& options, const problem_handler& on_problem);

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
    std::size_t slots_taken_ = 0;
    bool has_folder_ = false;
};

}  // namespace whilst
