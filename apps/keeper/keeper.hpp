#pragma once

#include "signals.hpp"

#include <whilst/store/descriptor.hpp>

namespace whilst::keeper {

/// Runs the one command that `owner` asks for, until it and all that it started are gone and its end is stored.
/// The keeper alone decides between exit, timeout and cancel. Returns the process's exit status.
int run_keeper(store::descriptor owner, const signal_reader& signals) noexcept;

}  // namespace whilst::keeper
