#pragma once

#include "apps/cli/settings/command_line.hpp"
#include "apps/cli/terminal/console.hpp"

#include <whilst/tools/checkpoints.hpp>

namespace whilst::cli {

/// Asks the question. The second argument is the answer if nobody can be asked.
using undo_confirmation = std::function<awaitable<bool>(std::string, bool)>;

/// Lists what taking back the last turn would change, asks `confirm`, and does it. False if nothing was undone.
awaitable<bool> undo_last_turn(tools::checkpoints& saved, supervisor& commands, console& screen,
                               undo_confirmation confirm);

int run_undo_command(const invocation& asked);

}  // namespace whilst::cli
