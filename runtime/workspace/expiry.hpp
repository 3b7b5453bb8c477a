#pragma once

#include "runtime/async/semaphore.hpp"

#include <whilst/workspace.hpp>

namespace whilst {

/// Decides when a workspace's old files are removed, and has each feature remove its own.
class expiry {
public:
    /// `options` must outlive it, and has its storage resolved. `shared_files` sweep what any command or agent may be
    /// using, so whilst one is alive they are given no less than the usual age.
    expiry(const asio::any_io_executor& executor, const workspace_options& options, std::vector<sweeper> shared_files);

    /// Counts logs that have become free to expire.
    void add_growth(std::uint64_t bytes) { growth_ += bytes; }
    bool has_outgrown() const { return outgrows_margin(growth_); }

    /// Prunes if the logs have grown enough, or no process has done so for an hour. Problems are reported.
    awaitable<void> run_if_due();
    /// The same in the background. It costs nothing if it has been asked within a minute, so call it at any activity.
    /// `owner` is kept alive meanwhile.
    void run_soon(std::shared_ptr<void> owner);
    awaitable<prune_report> prune(prune_options pruning);
    awaitable<void> stop();

private:
    bool outgrows_margin(std::uint64_t growth) const;
    awaitable<void> run_holding(std::shared_ptr<void> owner);
    awaitable<void> prune_if_due();
    awaitable<bool> is_any_conversation_held() const;

    const workspace_options& options_;
    std::vector<sweeper> shared_files_;
    semaphore one_pass_;
    task_group background_;
    std::uint64_t growth_ = 0;
    std::optional<duration> asked_at_;
    bool is_stopped_ = false;
};

}  // namespace whilst
