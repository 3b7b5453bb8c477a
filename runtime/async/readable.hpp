#pragma once

#include <whilst/async.hpp>

#include <optional>

namespace whilst {

/// Waits until `socket`, which does not block, is readable, or for `delay`, if there is one. It may return early, so
/// look again afterwards. With a `delay`, `socket` may be -1. Several coroutines may wait on one.
awaitable<void> until_readable(int socket, std::optional<std::chrono::milliseconds> delay, clock& timer);

}  // namespace whilst
