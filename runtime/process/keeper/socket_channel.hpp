#pragma once

#include "runtime/linux/system.hpp"
#include "runtime/process/keeper/peer.hpp"
#include "runtime/process/keeper/shell.hpp"

#include <csignal>

namespace whilst::keeper {

/// A local keeper ignores the other signals that it takes as input.
inline bool asks_to_stop(int signal) {
    return signal == SIGTERM || signal == SIGINT;
}

/// Keeps the command in `order` for `owner`, and for whoever connects later. `standby` is a shell that was started
/// ahead, or null.
void keep(peer owner, msg::start order, std::unique_ptr<shell> standby, const os::signal_reader& signals);

}  // namespace whilst::keeper
