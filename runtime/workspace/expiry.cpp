#include "runtime/workspace/expiry.hpp"

#include "runtime/jobs/log_expiry.hpp"
#include "runtime/jobs/logged_ends.hpp"
#include "store/conversations/conversation_log.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

constexpr duration expiry_interval = std::chrono::hours(1);
constexpr duration asking_interval = std::chrono::minutes(1);

// The stamp is empty until a pass has finished, and its time of change is that of the last one.
bool is_stamp_old(store::file_system& files, const store::path& stamp) {
    const auto last = files.status(stamp);
    if (!last || last->size == 0) return true;
    return std::chrono::abs(duration(unix_time() - last->modified_at())) >= expiry_interval;
}

/// A pass for growth prunes to this far below the budget, so that the logs can grow until the next.
std::uint64_t margin_of(const log_budget& budget) {
    return budget.max_bytes / 256;
}

}  // namespace

expiry::expiry(const asio::any_io_executor& executor, const workspace_options& options,
               std::vector<sweeper> shared_files)
    : options_(options), shared_files_(std::move(shared_files)), one_pass_(executor, 1), background_(executor) {}

bool expiry::outgrows_margin(std::uint64_t growth) const {
    constexpr std::uint64_t least_worth_a_pass = std::uint64_t{64} << 10U;
    return options_.log_budget && growth > std::max(margin_of(*options_.log_budget), least_worth_a_pass);
}

awaitable<void> expiry::run_holding([[maybe_unused]] std::shared_ptr<void> owner) {
    co_await run_if_due();
}

void expiry::run_soon(std::shared_ptr<void> owner) {
    const bool was_asked_lately = asked_at_ && options_.clock->now() - *asked_at_ < asking_interval;
    // One may wait behind the pass that is running, which may have begun before the growth.
    if (!is_stopped_ && background_.size() < 2 && (has_outgrown() || !was_asked_lately))
        background_.spawn(run_holding(std::move(owner)));
}

awaitable<void> expiry::stop() {
    is_stopped_ = true;
    return background_.stop();
}

awaitable<void> expiry::run_if_due() {
    asked_at_ = options_.clock->now();
    if (!options_.log_budget) co_return;
    // The caller's own work goes first.
    co_await yield();
    auto permit = one_pass_.request();
    co_await permit.wait();
    try {
        co_await prune_if_due();
    } catch (const error& failure) {
        options_.on_problem(std::string("old logs were not removed: ") + failure.what());
    }
}

awaitable<void> expiry::prune_if_due() {
    store::file_system& files = *options_.storage.files;
    const store::path name = options_.storage.state_folder() / "expiry.stamp";
    const bool has_grown = outgrows_margin(growth_ + options_.storage.jobs().noted_growth());
    if (!has_grown && !is_stamp_old(files, name)) co_return;
    const auto stamp = files.open(name, store::open_mode::create);
    // Another process's pass will do for the hourly one, but may have missed our growth.
    if (!stamp || (!stamp->try_lock() && !has_grown)) co_return;
    // Emptied first, so that a pass which is cut short leaves the next one due.
    stamp->truncate(0);
    growth_ = 0;
    options_.storage.jobs().forget_growth();
    prune_options pruning{*options_.log_budget};
    if (has_grown) pruning.budget.max_bytes -= margin_of(pruning.budget);
    co_await prune(pruning);
    stamp->write(0, "\n");
}

awaitable<bool> expiry::is_any_conversation_held() const {
    const storage& place = options_.storage;
    const auto conversations = store::conversation_log::list(*place.files, place.state_folder());
    pacer pace;
    for (const store::conversation_file& one : conversations) {
        if (pace.due()) co_await pace.rest();
        // A conversation that cannot be opened may be held.
        bool is_held = true;
        try_to([&] { is_held = log_of_conversation(place, one.id).is_held(); });
        if (is_held) co_return true;
    }
    co_return false;
}

awaitable<prune_report> expiry::prune(prune_options pruning) {
    const duration age = pruning.budget.max_age;
    const duration usual_age = log_budget{}.max_age;
    // A live agent may have told its model where the rest of a long text is, and that file is the only copy.
    bool has_live_agent = false;
    if (age < usual_age) has_live_agent = co_await is_any_conversation_held();
    prune_report report =
        co_await prune_jobs(options_.storage, pruning, options_.on_problem, has_live_agent ? usual_age : duration{});
    // An agent may have started meanwhile.
    if (age < usual_age && !has_live_agent) has_live_agent = co_await is_any_conversation_held();
    const bool may_be_in_use = has_live_agent || (age < usual_age && report.running > 0);
    std::vector<std::pair<sweeper, duration>> sweeps;
    sweeps.reserve(shared_files_.size() + options_.sweepers.size());
    for (const sweeper& sweep : shared_files_) sweeps.emplace_back(sweep, may_be_in_use ? usual_age : age);
    for (const sweeper& sweep : options_.sweepers) sweeps.emplace_back(sweep, age);
    for (const auto& one : sweeps) {
        try {
            report.other_files += co_await one.first(options_.storage, one.second);
        } catch (const std::exception& failure) {
            if (is_cancellation(std::current_exception())) throw;
            options_.on_problem(failure.what());
        }
    }
    co_return report;
}

}  // namespace whilst
