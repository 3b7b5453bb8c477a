#pragma once

#include "runtime/process/launcher_client.hpp"
#include "runtime/process/protocol.hpp"

#include <deque>

namespace whilst {

/// Where keepers come from: those that stand by with a shell loaded, or else the launcher. One that stands by has run
/// nothing. It is only a socket, on which nothing waits, and it exits when that is closed.
class keeper_pool {
public:
    explicit keeper_pool(launcher_client& launcher) : launcher_(launcher) {}

    /// The one that has stood by longest. Empty if there is none.
    store::descriptor take();
    /// Has keepers stand by for the next commands, if that can be done at once.
    void refill(const keeper::msg::prepare& setting);
    /// False if there were none.
    bool dismiss() { return !std::exchange(standing_by_, {}).empty(); }

private:
    launcher_client& launcher_;

    std::deque<store::descriptor> standing_by_;
};

}  // namespace whilst
