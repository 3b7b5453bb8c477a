#pragma once

#include "peers.hpp"
#include "shell.hpp"
#include "signals.hpp"

#include <whilst/store/spent_file.hpp>

#include <memory>
#include <optional>

namespace whilst::keeper {

/// What a keeper may have ready for its next command.
struct supplies {
    std::unique_ptr<keeper::shell> shell;
    store::spent_file file;
};

/// Runs the command in `order`, until it and all that it started are gone and its end is stored. The keeper alone
/// decides between exit, timeout and cancel. Gives `employer` back if this process is fit for another command.
std::optional<peer> keep(peer employer, frame order, supplies& at_hand, const signal_reader& signals);

}  // namespace whilst::keeper
