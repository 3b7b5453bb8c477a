#pragma once

#include "runtime/conversation/history.hpp"
#include "runtime/sandbox/guest_sandbox.hpp"
#include "runtime/workspace/authoriser.hpp"
#include "runtime/workspace/change_recorder.hpp"
#include "runtime/workspace/workspace_state.hpp"

#include <whilst/agent.hpp>

namespace whilst {

/// The limit of a wait that gives none, where waiting for ever would be wrong.
inline constexpr duration brief_wait = std::chrono::minutes(1);

/// A maker of calls in a workspace: an agent, a subagent, or a server that has no model. It has a working folder, a
/// history and a supervisor of its own. A subagent differs only in having a parent, whose user it shares: questions,
/// approvals, checkpoints and the sandbox are those of the guest at the root.
class guest {
public:
    /// `past` has the guest's notes and pins. If it has an id, its jobs are the supervisor's scope.
    /// `parent` must outlive this. Throws `invalid_configuration`.
    guest(workspace home, agent_options given, history past, guest* parent = nullptr);
    guest(const guest&) = delete;
    guest& operator=(const guest&) = delete;
    virtual ~guest();

    const workspace& home() const { return home_; }
    workspace_state& shared() const { return *home_.state_; }
    /// With the workspace's members filled in, and `storage` as of the last `follow_rename`.
    const agent_options& options() const { return options_; }
    history& past() { return history_; }
    supervisor& jobs() { return supervisor_; }
    const job_scope& scope() const { return jobs_state_->scope(); }
    guest& root() { return parent_ != nullptr ? parent_->root() : *this; }
    bool is_root() const { return parent_ == nullptr; }
    /// Whether its supervisor has begun to close, as a subagent's does with its parent's.
    bool is_leaving() const { return jobs_state_->is_closing(); }
    awaitable<void> cancel_jobs_of(const job_record& subagent) {
        return cancel_jobs_under(*jobs_state_, {&subagent, 1}, canceller::shutdown);
    }
    authoriser& permissions() { return *permissions_; }
    guest_sandbox& sandbox() { return root().sandbox_; }
    void tell_user(std::string_view line) const { options_.observer->on_notice(line); }
    problem_handler user_teller() const { return std::bind_front(&guest::tell_user, this); }

    /// The working folder's old path, if it has moved since the last call.
    std::optional<std::filesystem::path> follow_rename();

    /// What the workspace's policy says of an action whose paths start at the working folder. A guard also holds for a
    /// path as it is from the workspace's own folder.
    ruling rule_on(action attempt) const;

    bool has_hooks(hook_event event) const;
    /// Fills in who asks and where.
    awaitable<hook_output> run_hooks(hook_input input);
    /// A job's output as the model may see it: the PostToolUse hooks take it for the output of the job's own call.
    awaitable<std::string> filter_output(const job_record& job, std::string output);

    /// Keeps text that is too long for the model in the log named by `id`. Gives its path, or nothing on failure.
    std::string save_text(const std::string& id, const std::string& whole);
    void count_log(const job_end& end) { log_growth_ += std::min(end.output_bytes, options_.processes.max_log_bytes); }
    std::uint64_t log_growth() const { return log_growth_; }
    /// Tells expiry that this much of the growth may now expire, and gives it a chance to run.
    void release_logs(std::uint64_t bytes);

    /// What keeps this guest's changes for undo, or null. A subagent's are kept by its root's.
    virtual change_recorder* changes() { return nullptr; }
    /// For people. Empty for the agent that they talk to.
    virtual std::string name() const { return {}; }
    /// Waits until the user has a message, the run is ending, or one of the `watched` jobs stalls.
    virtual awaitable<void> until_needed(std::span<const std::string> watched) = 0;
    /// Stands in for the limit of a wait that has none. Returns true if that came to `brief_wait`.
    virtual awaitable<bool> until_worth_waking(std::span<const std::string> watched) = 0;
    /// As `tool_context::until_ready`.
    virtual awaitable<void> until_ready(const job_record& service) = 0;
    /// As `tool_context::undelivered_jobs`.
    virtual std::vector<job_record> undelivered_jobs() { return history_.undelivered_jobs(); }
    /// Runs a subagent, known by the `job_id` of `call`, to its end, and gives its last text.
    virtual awaitable<std::string> delegate(subagent_spec spec, open_call call) = 0;
    /// Whether a hook has said that no later call of the run may begin. A guest with no runs has no such state.
    virtual bool is_stopped_by_hook() const { return false; }

    bool owns_home = false;  ///< The workspace was made for this guest, and so is closed with it.

protected:
    virtual void on_hook_stop(const std::string& /*reason*/) {}
    /// The listener hears only of this guest's own jobs. Its `on_end` is set already, and calls `on_job_end`.
    job_listener& listener() { return jobs_state_->listener; }
    virtual void on_job_end(const job_record& job) = 0;

    void set_model(std::shared_ptr<model> chosen) { options_.model = std::move(chosen); }
    /// Closes the supervisor, and then the workspace too if that was made for this guest.
    awaitable<void> leave(close_mode mode);

private:
    void end_job(const job_record& job);

    workspace home_;
    guest* parent_;
    agent_options options_;
    history history_;
    std::shared_ptr<supervisor_state> jobs_state_;
    supervisor supervisor_;
    std::shared_ptr<authoriser> permissions_;
    std::filesystem::path folder_from_root_;  ///< Empty if the guest works in the workspace's own folder.
    guest_sandbox sandbox_;
    std::uint64_t log_growth_ = 0;
};

}  // namespace whilst
