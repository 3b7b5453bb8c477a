#pragma once

#include <whilst/agent.hpp>

namespace whilst {

/// Waits a second, so that a short run pays nothing, then applies `options.log_budget` unless some agent has done so
/// within the hour. Problems go to the observer. `options` must be resolved, and outlive the coroutine.
awaitable<void> expire_logs_when_due(const agent_options& options);

}  // namespace whilst
