#pragma once

#include <functional>
#include <memory>

namespace whilst {

/// A Boost.Asio context that another event loop drives on its own thread: that loop waits until `descriptor()` is
/// readable, calls `poll()`, and waits again.
///
/// This header includes no Asio, so it can share a file with standalone Asio. The files that make agents take their
/// executor from <whilst/bridge_executor.hpp>. Destroy the agents before the bridge.
class bridge {
public:
    /// Throws `boost::system::system_error`, a `std::runtime_error`, if descriptors have run out or Asio is not on
    /// epoll.
    bridge();
    bridge(const bridge&) = delete;
    bridge& operator=(const bridge&) = delete;
    ~bridge();

    /// Readable whilst `poll()` has something to do. It stays the bridge's: neither read it nor close it.
    int descriptor() const noexcept;

    /// Runs a bounded share of what is ready, and never waits. What a handler throws comes out of here, and polling may
    /// go on afterwards.
    void poll();

    /// Has a later `poll()` call `entry`. Any thread may call this. It is the way in: work that is started or woken
    /// from outside a `poll()`, even by `agent::send`, does not make the descriptor readable.
    void post(std::function<void()> entry);

private:
    friend struct bridge_access;
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace whilst
