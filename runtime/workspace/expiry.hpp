#pragma once

#include <whilst/agent.hpp>

/// When an agent applies its budget for logs. Neither of these fails: the observer is told.
namespace whilst {

/// Waits a second, and then prunes unless some agent has done so in the last hour.
awaitable<void> expire_logs_when_due(const agent_options& options);

/// Whether logs that have grown by this much call for `expire_logs_now`.
bool outgrows_margin(const agent_options& options, std::uint64_t growth);
/// Prunes to below the budget, by a margin in which the logs can grow until the next time.
awaitable<void> expire_logs_now(const agent_options& options);

}  // namespace whilst
