#pragma once

#include "runtime/process/keeper/signal_input.hpp"

namespace whilst::keeper {

/// The life of a keeper process: it stands by, perhaps with a shell loaded, until `owner` sends the one command that it
/// will run. Returns its exit status.
int run_keeper(store::descriptor owner, const signal_input& signals) noexcept;

}  // namespace whilst::keeper
