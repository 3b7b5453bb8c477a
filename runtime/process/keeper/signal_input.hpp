#pragma once

#include "runtime/linux/system.hpp"

#include <csignal>

namespace whilst::keeper {

/// The signals that the launcher and its keepers take as input.
class signal_input : public os::signal_reader {
public:
    signal_input() : signal_reader({SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ}) {}

    /// Reads what is pending. True if any of it asks this process to stop.
    bool drain() const {
        bool stop = false;
        for (int signal = 0; (signal = next()) != 0;) stop = stop || signal == SIGTERM || signal == SIGINT;
        return stop;
    }
};

}  // namespace whilst::keeper
