#pragma once

#include "apps/cli/host.hpp"

#include <filesystem>

namespace whilst::cli {

/// The hidden option of `whilst demo` that makes it the agent to be killed. Its value is the scene's folder.
inline constexpr const char* doomed_agent_option = "--doomed-agent";

/// Starts this program as that agent, and kills it `delay` after it first writes to its stdout. The child has been
/// reaped when this ends, also if it is cancelled.
awaitable<int> start_and_kill_agent(host& program, std::filesystem::path folder, duration delay);

/// Waits for the jobs as `whilst jobs wait` would, and tells of their ends.
awaitable<int> watch_orphaned_jobs(host& program, storage place);

/// Stops the jobs that have outlived their agent. Closing another leaves those alone.
awaitable<void> stop_orphaned_jobs(storage place);

}  // namespace whilst::cli
