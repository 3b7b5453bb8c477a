#pragma once

#include "runtime/policy/hooks/hook_runner.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"
#include "runtime/workspace/calls/authoriser.hpp"

#include <whilst/agent.hpp>
#include <whilst/supervisor.hpp>

#include <set>

namespace whilst {

/// What all the agents at work in one folder share: its jobs, its hooks and its permissions.
class workspace {
public:
    /// `settings.storage` is resolved.
    workspace(const asio::any_io_executor& executor, const supervisor_options& settings, std::vector<hook> given_hooks,
              authoriser given_permissions);

    hook_input hook_input_for(hook_event event, const std::string& conversation_id);
    /// A job's output as the model may see it: the PostToolUse hooks take it for the output of the job's own call.
    awaitable<std::string> filter_output(const job_record& job, std::string output, const std::string& conversation_id);
    /// Keeps text that is too long for the model in the log named by `id`. Gives its path, or nothing on failure.
    std::string save_text(const std::string& id, const std::string& whole);
    /// The rules for a command that is about to start. `notes` keeps how the protected paths stood, for a later
    /// process.
    std::shared_ptr<const sandbox_rules> prepare_sandbox(confined how, history& notes);
    void recall_protected_paths(const history& notes);
    /// Tells the user of any change since a confined command started.
    void check_protected_paths();
    /// Says once why a mode cannot confine.
    void explain_obstacle();

    const problem_handler& on_problem() const { return on_problem_; }

    void count_log(const job_end& end) { log_growth += std::min(end.output_bytes, max_log_bytes_); }

    const storage place;
    const std::vector<std::string> secrets;
    const std::shared_ptr<clock> timer;
    hook_runner hooks;
    authoriser permissions;
    supervisor jobs;
    std::shared_ptr<change_tracker> checkpoints;
    bool reports_changes = false;
    /// The tools that may have written a log. Whoever reads one may not have them: a subagent, or after `remove_tool`.
    std::set<std::string> log_writers;
    /// About how many bytes the logs have gained since they were last pruned.
    std::uint64_t log_growth = 0;

private:
    std::uint64_t max_log_bytes_;
    problem_handler on_problem_;
    std::optional<json::object> protected_paths_;  ///< Whilst a confined command may be running.
    bool has_explained_obstacle_ = false;
};

/// Whoever makes calls: an agent, or a server that has no model.
class caller {
public:
    virtual ~caller() = default;

    /// Holds its jobs, notes and pins. Its id names the caller.
    virtual history& own_history() = 0;
    /// The user's conversation, which holds approvals and hears of writes. A subagent has its parent's.
    virtual history& root_history() { return own_history(); }
    /// For people. Empty for the agent that they talk to.
    virtual std::string name() const { return {}; }

    /// Waits until the user has a message, or one of the `watched` jobs stalls or, being a service, announces itself.
    virtual awaitable<void> until_needed(std::span<const std::string> watched) = 0;
    /// Runs a subagent, known by `id`, to its end, and gives its last text.
    virtual awaitable<std::string> delegate(subagent_spec spec, std::string id) = 0;
};

}  // namespace whilst
