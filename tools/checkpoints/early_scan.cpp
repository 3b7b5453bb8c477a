#include "tools/checkpoints/early_scan.hpp"

#include "tools/checkpoints/snapshots/live_tree.hpp"

#include <whilst/error.hpp>

#include <fcntl.h>

namespace whilst::tools::checkpointing {
namespace {

bool are_unchanged(const std::filesystem::path& workspace, const std::vector<named_entry>& files) {
    return std::ranges::all_of(files, [&workspace](const named_entry& one) {
        const auto now = examine(AT_FDCWD, (workspace.native() + '/' + one.name).c_str());
        return now && now->changed_ns == one.facts.changed_ns;
    });
}

}  // namespace

bool early_scan::is_worth_making() const {
    return !has_tried_ || (is_watchable_ && !(made_ && watch_->has_seen_nothing()));
}

awaitable<void> early_scan::make(const supervisor& jobs) {
    // Closing a watch takes about as long as scanning this many.
    constexpr std::uint64_t least_worth_watching = 2000;
    forget();
    has_tried_ = true;
    try {
        snapshot_store saved(jobs.storage());
        const auto last = saved.latest();
        if (!last || last->entries >= least_worth_watching) watch_.emplace();
        const scan_options how{watch_ ? &*watch_ : nullptr};
        made_ = co_await saved.take(jobs.clock(), how);
        // If the tree changed even whilst it was scanned, or cannot be watched, another try would do no better.
        is_watchable_ = watch_ && watch_->has_seen_nothing();
    } catch (const error&) {
        made_.reset();
    }
    if (watch_ && !is_watchable_) watch_->stop();
}

awaitable<scan> early_scan::take(const supervisor& jobs) {
    snapshot_store saved(jobs.storage());
    std::optional<scan> made = std::exchange(made_, std::nullopt);
    const bool is_current = made && watch_ && watch_->has_seen_nothing() &&
                            saved.contents.has(made->taken.table.pack) &&
                            are_unchanged(saved.place().workspace, made->busiest);
    if (watch_) watch_->stop();
    if (!is_current) co_return co_await saved.take(jobs.clock());
    // The repository's own files are not watched.
    pacer pace;
    made->taken.git = co_await read_git_state(saved.place().workspace, made->taken.git, pace);
    made->taken.at = unix_time();
    co_return std::move(*made);
}

void early_scan::forget() {
    made_.reset();
    watch_.reset();
    has_tried_ = is_watchable_ = false;
}

}  // namespace whilst::tools::checkpointing
