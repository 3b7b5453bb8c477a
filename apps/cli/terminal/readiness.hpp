#pragma once

#include <whilst/async.hpp>

/// Waiting on a descriptor that other processes share, whose flags must therefore stay as they are.
namespace whilst::cli {

enum class ready_to { read, write };

/// Also true at the end of input and after a failure, since the call would not block then either.
bool is_ready(int descriptor, ready_to what);

/// Cancellable. It always lets other work run, even if the descriptor is ready.
awaitable<void> until_ready(int descriptor, ready_to what);

}  // namespace whilst::cli
