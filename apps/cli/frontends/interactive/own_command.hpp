#pragma once

#include "apps/cli/frontends/interactive/chat_log.hpp"

namespace whilst::cli {

/// Runs what the user typed after `!`, unconfined, and shows its output. The model reads that with its next request.
awaitable<void> run_own_command(agent& worker, chat_log& chat, std::string command);

}  // namespace whilst::cli
