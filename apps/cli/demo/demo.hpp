#pragma once

#include <filesystem>

namespace whilst::cli {

/// `whilst demo`. Gives an exit status.
int play_demo();

/// The agent that the demo kills. It makes its workspace in `folder`, and writes to stdout once it waits for its job.
int play_doomed_agent(const std::filesystem::path& folder);

}  // namespace whilst::cli
