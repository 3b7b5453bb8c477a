#include "runtime/workspace/expiry.hpp"

#include "runtime/jobs/job_table.hpp"
#include "store/base/files.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

constexpr duration expiry_delay = std::chrono::seconds(1);
constexpr duration expiry_interval = std::chrono::hours(1);

// The stamp is empty until a pass has finished, and its time of change is that of the last one.
bool is_expiry_due(store::file_system& files, const store::path& stamp) {
    const auto last = files.status(stamp);
    if (!last || last->size == 0) return true;
    return std::chrono::abs(duration(unix_time()) - std::chrono::nanoseconds(last->modified_ns)) >= expiry_interval;
}

std::uint64_t margin_of(const log_budget& budget) {
    return budget.max_bytes / 256;
}

awaitable<void> expire_logs(const agent_options& options, log_budget budget, bool only_if_due) {
    const prune_options pruning{.budget = budget,
                                .on_problem = [&](std::string_view problem) { options.observer->on_notice(problem); }};
    try {
        store::file_system& files = *options.storage.files;
        const store::path name = options.storage.state_folder() / "expiry.stamp";
        const auto stamp = files.open(name, store::open_mode::create);
        if (!stamp || (only_if_due && (!stamp->try_lock() || !is_expiry_due(files, name)))) co_return;
        co_await prune_jobs(options.storage, pruning);
        stamp->write(0, "\n");
    } catch (const error& failure) {
        options.observer->on_notice(std::string("old logs were not removed: ") + failure.what());
    }
}

}  // namespace

awaitable<void> expire_logs_when_due(const agent_options& options) {
    if (!options.log_budget) co_return;
    co_await options.clock->sleep(expiry_delay);
    co_await expire_logs(options, *options.log_budget, true);
}

bool outgrows_margin(const agent_options& options, std::uint64_t growth) {
    constexpr std::uint64_t least_worth_a_pass = std::uint64_t{64} << 10U;
    return options.log_budget && growth > std::max(margin_of(*options.log_budget), least_worth_a_pass);
}

awaitable<void> expire_logs_now(const agent_options& options) {
    log_budget budget = options.log_budget.value();
    budget.max_bytes -= margin_of(budget);
    return expire_logs(options, budget, false);
}

}  // namespace whilst
