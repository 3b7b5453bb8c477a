#pragma once

#include "runtime/workspace/calls/pipeline.hpp"

#include <whilst/observer.hpp>

#include <deque>
#include <unordered_set>

namespace whilst {

/// Takes the calls of a conversation's last reply through the pipeline, so that they take effect in order.
class call_sequence {
public:
    explicit call_sequence(guest& by) : guest_(by), watcher_(*by.options().observer) {}

    /// If this is cancelled or fails, some calls may be left open.
    awaitable<void> run(std::shared_ptr<const tool_set> tools);
    /// Answers the calls that a crash or a cancellation left open, and runs none. A call that became a job gets its
    /// placeholder, one that this process knows it never began is `not_started`, and any other is `interrupted`.
    awaitable<void> repair(std::shared_ptr<const tool_set> tools);

    /// Whether one of the open calls may have run a command.
    bool has_open_command(const tool_set& tools) const;

private:
    using calls = std::deque<pipeline>;

    awaitable<void> run_in_order(const tool_set& tools, calls& pending, task_group& submissions);
    awaitable<tool_result> result_after_stop(const open_call& open);
    void log_results(calls& pending);

    guest& guest_;
    observer& watcher_;
    std::unordered_set<std::string> not_begun_;  ///< By `open_call::job_id`.
};

}  // namespace whilst
