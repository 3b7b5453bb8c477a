#pragma once

#include <whilst/async.hpp>

#include <optional>

namespace whilst {

/// Waits until `socket`, which does not block, is readable. Several coroutines may wait on one socket.
awaitable<void> until_readable(int socket);

/// The same, unless `socket` is -1, or for `delay`, if there is one.
awaitable<void> until_readable(int socket, std::optional<std::chrono::milliseconds> delay, clock& timer);

}  // namespace whilst
