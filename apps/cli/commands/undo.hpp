#pragma once

#include "config/command_line.hpp"
#include "terminal/console.hpp"

#include <whilst/tools/checkpoints.hpp>

namespace whilst::cli {

/// Lists what taking back the last turn would change, asks `confirm`, and does it. False if nothing was undone.
awaitable<bool> undo_last_turn(tools::checkpoints& saved, supervisor& commands, console& screen,
                               std::function<awaitable<bool>(std::string)> confirm);

int run_undo_command(const invocation& asked);

}  // namespace whilst::cli
