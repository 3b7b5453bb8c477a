#pragma once

#include "runtime/process/keeper/instant.hpp"

#include <optional>
#include <string>

#include <sys/types.h>

namespace whilst::keeper {

/// The shell and all that it starts. The keeper is a subreaper, so none of them can stop being its descendant.
///
/// Only descendants are ever signalled. A child's id cannot be reused before we reap it, and a deeper process is
/// pinned with a pidfd before its parentage is checked.
class process_tree {
public:
    /// With no shell, there is nothing to signal.
    explicit process_tree(pid_t shell = 0) : shell_(shell), gone_(shell == 0) {}

    /// Collects the children that have exited.
    void reap();
    /// The shell's native wait status, once it has exited.
    std::optional<int> shell_status() const { return shell_status_; }
    /// True when no process is left, or none that SIGKILL will end.
    bool is_gone() const { return gone_; }

    static constexpr std::chrono::milliseconds usual_grace = std::chrono::seconds(2);

    void signal_shell(int number) const;
    /// Sends SIGTERM to every process, once. `advance` follows it with SIGKILL when the shortest grace is over.
    void stop(instant now, std::chrono::milliseconds grace = usual_grace);
    bool is_stopping() const { return kill_at_ != never; }
    void advance(instant now);
    instant next_wake(instant now) const;

    /// The ids and command lines of the keeper's children, for the model to read.
    static std::string describe();

private:
    void signal_group(int number) const;

    pid_t shell_;
    std::optional<int> shell_status_;
    bool gone_;
    instant kill_at_ = never;
};

}  // namespace whilst::keeper
