#pragma once

#include "runtime/process/protocol.hpp"
#include "runtime/sandbox/keeper/sandbox.hpp"
#include "store/base/descriptor.hpp"

#include <whilst/job.hpp>

#include <cstdint>
#include <string>
#include <utility>

#include <sys/types.h>

namespace whilst::keeper {

/// A bash in a process group of its own, which runs nothing until `go`. If its keeper dies first, it exits.
class shell {
public:
    /// Starts it with the streams that `options` need. Throws `shell_start_failed` or `sandbox_unavailable`.
    shell(const bash_options& options, const msg::prepare& setting);
    shell(const shell&) = delete;
    shell& operator=(const shell&) = delete;
    /// Ends it, unless it has been handed over.
    ~shell();

    /// False if loading bash runs something of the user's, which must then wait for `go` as the command does.
    static bool can_load_ahead();

    /// False if it has been killed or stopped.
    bool is_alive() const;
    /// Whether a shell that was started for no command in particular is as good as a new one.
    bool can_run(const bash_options& options, const msg::prepare& setting) const;

    /// Throws `shell_start_failed`.
    void give(const std::string& script);
    void go();
    /// Leaves the process for the caller to reap.
    pid_t hand_over() { return std::exchange(pid_, 0); }
    /// No earlier than its `os::process_facts::birth`.
    std::uint64_t born_by() const { return born_by_; }

    /// Its stdout and stderr: a pipe, or a pseudo-terminal that also takes its input. It does not block.
    store::descriptor output;
    /// A filter's stdout, which is then not in `output`. It does not block.
    store::descriptor answer;
    /// Null unless it is confined.
    std::unique_ptr<whilst::keeper::sandbox> sandbox;

private:
    pid_t pid_ = 0;
    std::uint64_t born_by_ = 0;
    store::descriptor gate_;
    std::pair<dev_t, ino_t> folder_;
    store::descriptor command_;
    /// The command's side of a pseudo-terminal, held so that ours never reports a hang-up.
    store::descriptor terminal_;
};

}  // namespace whilst::keeper
