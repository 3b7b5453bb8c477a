#pragma once

#include "runtime/process/protocol.hpp"
#include "runtime/sandbox/keeper/sandbox.hpp"

namespace whilst::keeper {

/// A bash in a process group of its own, which runs nothing until `go`. The group dies with its keeper.
class shell {
public:
    /// Starts bash with the streams that `spec` needs or, for a helper process, with the stdin and stdout that are
    /// `passed`. Throws `shell_start_failed` or `sandbox_unavailable`.
    shell(const job_spec& spec, const msg::prepare& setting, std::vector<store::descriptor> passed = {});

    /// False if loading bash runs something of the user's, which must then wait for `go` as the command does.
    static bool can_load_ahead();

    /// False if bash has been killed or stopped.
    bool is_alive() const;
    /// Whether a shell that was started for no command in particular is as good as a new one.
    bool can_run(const job_spec& spec, const msg::prepare& setting) const;
    /// Readable when the sandbox's broker has a call to answer. -1 if there is no sandbox.
    int calls_to_serve() const { return sandbox_ ? sandbox_->broker().number() : -1; }
    void serve_calls(short events) { sandbox_->broker().serve(events); }
    /// A line for a command that has ended with this output, if the sandbox may have hindered it.
    std::string explain_failure(std::string_view latest, bool has_failed) const {
        return sandbox_ ? sandbox_->explain_failure(latest, has_failed) : "";
    }

    /// Throws `shell_start_failed`.
    void give(const std::string& script) { fill(std::exchange(command_, {}), script, "pass the command to bash"); }
    /// Lets the script run. The caller must reap the process that this returns.
    pid_t go();

    /// Stdout and stderr: a pipe, or a pseudo-terminal that also takes input. It does not block.
    store::descriptor output;

private:
    /// Kills and reaps a bash that was never let go, even if the constructor throws.
    struct idle_process {
        ~idle_process();
        pid_t id = 0;
    };

    std::unique_ptr<keeper::sandbox> sandbox_;  ///< Null unless the shell is confined.
    std::array<store::descriptor, 2> lifeline_;
    store::descriptor gate_;
    std::tuple<std::string, dev_t, ino_t> folder_;
    store::descriptor command_;
    store::descriptor open_input_;  ///< Keeps a service's stdin from ending.
    /// The command's side of a pseudo-terminal, held so that ours never reports a hang-up.
    store::descriptor terminal_;
    idle_process process_;
};

}  // namespace whilst::keeper
