#pragma once

#include "runtime/sandbox/sandbox_rules.hpp"
#include "store/base/descriptor.hpp"

struct seccomp_notif;

namespace whilst::os {

/// Answers a confined command's `socket`, `connect` and `kill` calls. Landlock knows ports and not addresses, so each
/// socket is made here, tied to the loopback device. That tie is the guard: the look at an address only makes the
/// refusal prompt.
class call_broker {
public:
    /// `rules` must outlive it.
    call_broker(store::descriptor listener, const sandbox_rules& rules)
        : listener_(std::move(listener)), rules_(rules) {}

    /// Readable when a call waits, and -1 once none can come.
    int number() const { return listener_.get(); }

    /// Answers one call, given what `poll` reported.
    void serve(short events);

    /// The last address or socket file that was refused. Empty if there was none.
    const std::string& refused() const { return refused_; }

private:
    /// These give an `errno` value, or one of the two below.
    int make_socket(const seccomp_notif& call) const;
    static int send_signal(const seccomp_notif& call);
    int connect(const seccomp_notif& call);
    int connect_to_file(const seccomp_notif& call, int socket, const char* name);

    static constexpr int answered = -1;
    static constexpr int left_to_kernel = -2;

    store::descriptor listener_;
    const sandbox_rules& rules_;
    std::string refused_;
};

}  // namespace whilst::os
