#include "runtime/jobs/scheduler.hpp"

#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

constexpr duration counter_patience = std::chrono::seconds(10);

}  // namespace

scheduler::scheduler(const supervisor_options& options, const problem_handler& on_problem,
                     std::function<std::size_t()> count_queued)
    : options_(options),
      handles_(options.storage.files, options.storage.state_folder(), options.storage.jobs(), on_problem),
      count_queued_(std::move(count_queued)) {}

scheduler::launch_order::launch_order(scheduler& owner, const asio::any_io_executor& executor)
    : line_(owner.launching_), place_(line_.insert(line_.end(), this)), is_first_(executor) {}

scheduler::launch_order::~launch_order() {
    line_.erase(place_);
    if (!line_.empty()) line_.front()->is_first_.notify_all();
}

awaitable<void> scheduler::launch_order::until_first() {
    while (line_.front() != this) co_await is_first_.wait();
}

bool scheduler::has_room() const {
    const std::size_t most = options_.limits.max_jobs;
    return most == 0 || slots_taken_ < most || slots_taken_ - count_queued_() < most;
}

void scheduler::require_room() const {
    if (has_room()) return;
    throw error(
        errc::background_capacity,
        fmt::format("{} jobs are running, which is the limit. Wait for one to end, or cancel one.", slots_taken_));
}

std::optional<duration> scheduler::deadline_of(const job_spec& spec) const {
    return spec.timeout || spec.service ? spec.timeout : options_.limits.job_timeout;
}

awaitable<std::string> scheduler::next_handle() {
    if (!has_folder_) options_.storage.make_state_folder();
    has_folder_ = true;
    auto handle = handles_.try_next();
    for (duration waited{}; !handle; handle = handles_.try_next()) {
        if (++waited > counter_patience) throw error(errc::storage_error, "another process holds the handle counter");
        co_await options_.clock->sleep(duration(1));
    }
    // Jobs that are submitted together all take their handles during this pause, and share one sync.
    co_await yield();
    handles_.sync();
    co_return std::move(*handle);
}

}  // namespace whilst
