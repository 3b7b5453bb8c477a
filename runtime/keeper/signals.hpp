#pragma once

#include <whilst/store/descriptor.hpp>

#include <csignal>

#include <sys/signalfd.h>

namespace whilst::keeper {

/// Turns signals into input. After a fork, the same descriptor gives the child's own signals.
class signal_reader {
public:
    signal_reader() {
        sigset_t taken;
        ::sigemptyset(&taken);
        for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ}) ::sigaddset(&taken, number);
        ::sigprocmask(SIG_BLOCK, &taken, nullptr);
        descriptor_ = store::descriptor(::signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC));
    }

    int number() const { return descriptor_.get(); }

    /// Reads what is pending. True if any of it asks this process to stop.
    bool drain() const {
        bool stop = false;
        for (signalfd_siginfo info{}; ::read(descriptor_.get(), &info, sizeof info) > 0;) {
            stop = stop || info.ssi_signo == SIGTERM || info.ssi_signo == SIGINT;
        }
        return stop;
    }

private:
    store::descriptor descriptor_;
};

}  // namespace whilst::keeper
