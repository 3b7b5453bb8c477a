#pragma once

#include "runtime/net/transport.hpp"

#include <boost/asio/ip/tcp.hpp>

namespace whilst {

/// Connects `socket` to the first of the endpoint's addresses that answers. Cancellable; throws `net_failure`.
awaitable<void> dial(asio::ip::tcp::socket& socket, const connector_options& options);

/// Runs `step`, which records its own failure rather than throw it. Returns false if `limit` passed first.
/// Throws if the caller was cancelled, so that a stop is never mistaken for a failure.
awaitable<bool> finishes_within(awaitable<void> step, clock& time, std::chrono::milliseconds limit);

/// The same under the idle timeout, which it throws as a failure. `doing` is as in "timed out sending to".
awaitable<void> within_idle_timeout(awaitable<void> step, const connector_options& options, std::string_view doing);

}  // namespace whilst
