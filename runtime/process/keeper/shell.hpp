#pragma once

#include "runtime/process/protocol.hpp"
#include "runtime/sandbox/keeper/sandbox.hpp"
#include "store/base/descriptor.hpp"

#include <whilst/job.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <utility>

#include <sys/types.h>

namespace whilst::keeper {

/// A bash in a process group of its own, which runs nothing until `go`. The group dies with its keeper.
class shell {
public:
    /// Starts bash with the streams that `spec` needs or, for a helper process, with the stdin and stdout that are
    /// `passed`. Throws `shell_start_failed` or `sandbox_unavailable`.
    shell(const job_spec& spec, const msg::prepare& setting, std::vector<store::descriptor> passed = {});
    shell(const shell&) = delete;
    shell& operator=(const shell&) = delete;
    /// Reaps bash too, unless it has been handed over.
    ~shell();

    /// False if loading bash runs something of the user's, which must then wait for `go` as the command does.
    static bool can_load_ahead();

    /// False if it has been killed or stopped.
    bool is_alive() const;
    /// Whether a shell that was started for no command in particular is as good as a new one.
    bool can_run(const job_spec& spec, const msg::prepare& setting) const;

    /// Throws `shell_start_failed`.
    void give(const std::string& script);
    void go();
    /// Leaves the process for the caller to reap.
    pid_t hand_over() { return std::exchange(pid_, 0); }

    /// Its stdout and stderr: a pipe, or a pseudo-terminal that also takes its input. It does not block.
    store::descriptor output;
    /// Null unless it is confined.
    std::unique_ptr<whilst::keeper::sandbox> sandbox;

private:
    pid_t pid_ = 0;
    std::array<store::descriptor, 2> lifeline_;
    store::descriptor gate_;
    std::pair<dev_t, ino_t> folder_;
    store::descriptor command_;
    store::descriptor open_input_;  ///< Keeps a service's stdin from ending.
    /// The command's side of a pseudo-terminal, held so that ours never reports a hang-up.
    store::descriptor terminal_;
};

}  // namespace whilst::keeper
