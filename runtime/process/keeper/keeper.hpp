#pragma once

#include "runtime/process/keeper/peers.hpp"
#include "runtime/process/keeper/shell.hpp"
#include "runtime/process/keeper/signal_input.hpp"

namespace whilst::keeper {

/// Runs the command in `order`, until it and all that it started are gone and its end is stored. The keeper alone
/// decides between exit, timeout and cancel. `ready` is a shell that was started ahead, or null.
void keep(peer owner, msg::start order, std::unique_ptr<shell> ready, const signal_input& signals);

}  // namespace whilst::keeper
