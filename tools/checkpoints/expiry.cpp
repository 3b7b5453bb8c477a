#include "store/records/job_store.hpp"
#include "tools/checkpoints/format_1.hpp"
#include "tools/checkpoints/steps/histories.hpp"
#include "tools/checkpoints/undo/kept_files.hpp"

namespace whilst::tools {
namespace checkpointing {
namespace {

constexpr std::uint64_t most_older_bytes = std::uint64_t{4} << 30U;

/// When each step ended, with its jobs.
std::vector<std::int64_t> ends_of_steps(const storage& place, const timeline& past) {
    std::vector<std::int64_t> ends(past.steps.size());
    for (const period& one : past.periods) ends[one.step] = std::max(ends[one.step], one.last_seen_at);
    for (const step_job& job : past.jobs) {
        std::int64_t end = job.ended_by;
        if (end == never) {
            end = job.at;
            try_to([&] {
                if (const auto record = place.jobs().load(job.id)) end = record->end ? record->end->ended_at : never;
            });
        }
        ends[job.step] = std::max(ends[job.step], end);
    }
    return ends;
}

/// Drops a log's expired steps, and gives the oldest pack that the rest need.
awaitable<std::int64_t> expire_log(const storage& place, step_log& log, std::int64_t before, pacer& pace) {
    auto entries = co_await log.read(pace);
    const timeline past(entries);
    const auto ends = ends_of_steps(place, past);
    // An older step can be undone only through the newer ones, so those stay with it.
    auto first =
        static_cast<std::size_t>(std::ranges::find_if(ends, [&](auto end) { return end >= before; }) - ends.begin());
    std::size_t first_entry = first < ends.size() ? past.steps[first].first_entry : entries.size();
    // A turn that has just begun has yet to be a step.
    const bool ends_in_new_turn =
        !entries.empty() && std::holds_alternative<turn_began>(entries.back()) && time_of(entries.back()) >= before;
    if (ends_in_new_turn) first_entry = std::min(first_entry, entries.size() - 1);
    if (first_entry > 0 || entries.empty()) {
        const bool is_ours = log.try_lock();
        const auto again = co_await log.read(pace);
        if (is_ours && again.size() == entries.size()) {
            log.rewrite(std::span(entries).subspan(first_entry));
        } else {
            first = 0;
        }
    }
    std::int64_t oldest = never;
    for (const period& one : past.periods) {
        if (one.step >= first && one.oldest_pack != 0) oldest = std::min(oldest, one.oldest_pack);
    }
    co_return oldest;
}

}  // namespace
}  // namespace checkpointing

awaitable<std::size_t> expire_checkpoints(const storage& place, duration max_age) {
    using namespace checkpointing;
    std::size_t removed = co_await expire_format_1(place, max_age);
    snapshot_store saved(place);
    if (!saved.try_lock()) co_return removed;
    const std::int64_t before = unix_time() - max_age.count() + 1;
    pacer pace;
    std::int64_t oldest_needed = never;
    std::optional<error> flaw;
    const auto conversations = step_log::list(*place.files, place.state_folder());
    for (const std::string& id : conversations) {
        step_log log(*place.files, place.state_folder(), id);
        // A log that cannot be read may need any pack.
        std::int64_t oldest = 0;
        try {
            oldest = co_await expire_log(place, log, before, pace);
        } catch (const error& failure) {
            flaw = failure;
        }
        oldest_needed = std::min(oldest_needed, oldest);
        if (!log.exists()) ++removed;
    }
    if (const auto last = saved.latest(); last && last->taken.at >= before)
        oldest_needed = std::min(oldest_needed, last->taken.table.pack);
    if (oldest_needed == never) saved.forget_latest();

    // The newest two stay whatever their size, since a step that has just ended may be in both.
    const auto ids = saved.contents.ids();
    std::uint64_t older_bytes = 0;
    for (std::size_t i = ids.size(); i-- > 0;) {
        const store::path name = saved.contents.name_of(ids[i]);
        if (i + 2 < ids.size()) older_bytes += place.files->status(name).value_or(store::file_status{}).size;
        if (ids[i] >= oldest_needed && older_bytes <= most_older_bytes) continue;
        place.files->remove(name);
        ++removed;
    }
    removed += kept_files(place).expire(before);
    if (flaw) throw error(*flaw);
    co_return removed;
}

}  // namespace whilst::tools
