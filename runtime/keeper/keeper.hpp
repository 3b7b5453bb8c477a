#pragma once

#include "keeper/end_queue.hpp"
#include "keeper/peers.hpp"
#include "keeper/shell.hpp"
#include "keeper/signals.hpp"

#include <memory>
#include <optional>

namespace whilst::keeper {

/// What the launcher makes once, for all its keepers.
struct inheritance {
    signal_reader signals;
    end_queue ends;
};

/// Runs the command in `order`, until it and all that it started are gone and its end is stored. The keeper alone
/// decides between exit, timeout and cancel. Gives `employer` back if this process is fit for another command.
/// `ready` is a shell that was started ahead, or null.
std::optional<peer> keep(peer employer, frame order, std::unique_ptr<shell> ready, const inheritance& inherited);

}  // namespace whilst::keeper
