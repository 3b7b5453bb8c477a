#pragma once

#include <whilst/async.hpp>
#include <whilst/job.hpp>
#include <whilst/model.hpp>
#include <whilst/supervisor.hpp>

#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace whilst {

/// What a tool can do to the workspace. It decides whether a call needs approval.
enum class effect { none, reads, writes, executes };

/// Which of the calls next to it in a reply a call may run beside. It affects order only, never permission.
enum class overlap {
    none,       ///< It starts after all before it, and ends before all after it.
    reads,      ///< It changes nothing, so it runs beside the calls of any tool that says the same.
    own_calls,  ///< It runs beside the same tool's calls.
};

/// How rules read a call's subject.
enum class subject_kind {
    by_effect,   ///< A path if the tool reads or writes, and otherwise opaque.
    opaque,      ///< Text that is matched whole.
    path,        ///< A file or a folder.
    command,     ///< Bash.
    keystrokes,  ///< Typed into a program, which may be a shell.
};

/// How a call stands to the sandbox.
enum class sandboxing {
    none,        ///< Modes say nothing of it.
    confinable,  ///< It does nothing but through `tool_context::submit` and `run_command`, which confine it.
    look,        ///< The same, and it is harmless enough to run unasked in any mode.
    unconfined,  ///< It asks to run outside.
};

/// What one call would do, for rules and people to judge.
struct action {
    std::string tool_name{};
    whilst::effect effect = effect::none;
    /// May be empty. A path has its links resolved, and is relative to the workspace unless it lies outside.
    std::string subject{};
    whilst::subject_kind subject_kind = subject_kind::by_effect;
    whilst::sandboxing sandboxing = sandboxing::none;
    remote_name remote{};
};

struct tool_result {
    std::string content{};
    std::string error_code{};  ///< If set, the model reads `Error [code]: content`.
    /// The job that this result is the placeholder of.
    std::optional<job_record> started{};
    /// The jobs whose ends this result tells the model of, so that no event follows for them.
    std::vector<job_record> delivers{};
    /// The content is JSON that the tool has kept within `text::result_limit`, and must not be cut.
    bool is_json = false;
    /// Optional: called before the call ends, unless a hook has changed or withheld the content.
    std::function<void()> on_unaltered{};
    bool is_whole = false;            ///< The tool has a limit of its own, so the content must not be cut.
    std::vector<picture> pictures{};  ///< From `store_picture`. A hook that changes the content withholds them.
    /// The handle of a job that the call was to wait for, if it has returned early. The reply's later calls that may
    /// depend on that job are then not started.
    std::string still_running{};
};

struct agent_options;
struct subagent_spec;

/// A paragraph of a system prompt, given the agent's options with their storage resolved. It may be empty.
using prompt_section = std::function<std::string(const agent_options&)>;

/// A paragraph of a system prompt that tells of something outside the conversation, which may change.
struct briefing {
    std::string topic;  ///< Such as `instructions`.
    /// May run commands, and may give nothing.
    std::function<awaitable<std::string>(const agent_options&, supervisor&)> write;
    /// A change is appended to the conversation, before the user's next message or when it is continued.
    bool is_kept_current = true;
    bool is_only_news = false;  ///< It is left out of the prompt, so only a change is told.
};

briefing make_briefing(std::string topic, prompt_section section);

/// The agent as one running call sees it. Valid until the call has its result.
class tool_context {
public:
    virtual ~tool_context() = default;

    /// The working folder: absolute, with links resolved.
    const std::filesystem::path& workspace() const { return storage().workspace; }
    /// Resolved. Its `state_folder()` is where a tool keeps what the workspace's conversations share.
    virtual const whilst::storage& storage() const = 0;
    virtual const std::string& conversation_id() const = 0;
    /// Whether the rules let a search show this file without asking. `path` is as in an `action`.
    virtual bool may_read(std::string_view path) const = 0;
    /// For `text::mask`. Results are masked anyway, but a tool that cuts text should mask it first.
    virtual std::span<const std::string> secrets() const = 0;
    virtual whilst::clock& clock() const = 0;

    /// Notes that last as long as the conversation, through restarts and compaction. Null if there is none.
    virtual const json::value* recall(std::string_view key) const = 0;
    virtual void remember(std::string key, json::value value) = 0;
    /// Has `text` kept word for word through compaction, in place of the last under `key`; empty text removes it.
    /// Unless `remind_after` is 0, the model is shown it again after that many rounds of calls without a new one.
    virtual void pin(std::string key, std::string text, unsigned remind_after) = 0;

    /// Pins `text`, and shows it to the model with the next request, unless it is pinned already.
    virtual void tell(std::string key, std::string text) { pin(std::move(key), std::move(text), 0); }
    /// Tells the running jobs' `stale_files` of a write. `path` is relative to the workspace.
    virtual void report_write(std::string path) = 0;

    /// Makes this call a job and returns its placeholder. Only for a tool with `can_become_job`.
    virtual awaitable<tool_result> submit(job_spec spec) = 0;
    /// Runs a command in the foreground and returns its result, or its placeholder if it is still running after
    /// `promote_after` and the tool `can_become_job`.
    virtual awaitable<tool_result> run_command(job_spec spec, std::optional<duration> promote_after) = 0;
    /// Whether another call follows in the same reply, and so may depend on this one.
    virtual bool has_dependent_calls() const = 0;

    /// Runs a subagent to its end, or until this call is cancelled, and gives its last text.
    virtual awaitable<std::string> delegate(subagent_spec spec) = 0;
    /// Sleeps for `longest`, or until the user has a message for the model, or one of the `watched` jobs stalls. With
    /// `duration::max()` it lasts until the model has another reason to go on. Returns true if a time limit ended it.
    virtual awaitable<bool> pause(duration longest, std::span<const std::string> watched) = 0;
    /// Waits until a service's `notify_on` has matched.
    virtual awaitable<void> until_ready(const job_record& /*service*/) { return until_cancelled(); }

    virtual supervisor& jobs() = 0;
    /// The jobs whose ends the model has yet to hear of, as they were when they started. Oldest first.
    virtual std::vector<job_record> undelivered_jobs() const { return {}; }
    /// As `supervisor::resolve`.
    job_record find_job(std::string_view reference) { return jobs().resolve(reference); }
    /// Passes a job's output through the PostToolUse hooks. Every route from a job to the model must.
    virtual awaitable<std::string> filter_output(const job_record& job, std::string output) = 0;
    /// Whether there are PostToolUse hooks. They must see whole lines, or they may miss what they are to hide.
    virtual bool is_filtered() const { return false; }
    /// Passes a line of `file` through this call's hooks before the tool cuts it. Throws `hook_blocked`.
    virtual awaitable<std::string> filter_line(std::string line, std::string /*file*/) { co_return line; }
    /// The files that the file tools changed whilst `job` ran.
    virtual std::vector<std::string> stale_files(const job_record& job) const = 0;
    /// For a job whose end the model has yet to hear of: the handle of the one that it has since started in its place.
    virtual std::string superseded_by(const job_record& /*job*/) const { return {}; }
};

/// Runs a subagent as the work of a job, whose conversation is stored and goes on if it exists. Gives its last text.
using subagent_runner = std::function<awaitable<std::string>(subagent_spec, job_output&)>;

/// Work that a later process can go on with, from the job's `arguments` alone. It is paused whilst no agent is alive.
class job_kind {
public:
    virtual ~job_kind() = default;

    /// The `job_spec::kind` of its jobs.
    virtual std::string name() const = 0;
    /// As `job_work::run`, each time that the job starts or is resumed. A pause cancels it too.
    virtual awaitable<std::string> run(job_output& log, const subagent_runner& subagents) = 0;
    virtual void on_end(const job_record& /*job*/) {}
};

/// What a tool has to do with jobs.
struct job_traits {
    enum class role {
        none,
        schedules,  ///< Its `name` names its job, and its `after` lists earlier ones, which reach `run` as ids.
        looks,      ///< It only looks at jobs.
        waits,      ///< It only waits for jobs, for at most its `timeout_s`.
        controls,   ///< It stops or steers jobs.
    };

    role part = role::none;
    /// Optional: true for a call that only submits a job. A run of such calls is submitted together.
    std::function<bool(const json::object&)> only_submits{};
    /// Optional: does the work of the tool's jobs of that kind, or of those of the tools that it redirects to.
    std::shared_ptr<job_kind> kind{};
};

/// Each function is given arguments that fit `spec.parameters`, with null ones removed, and may throw.
struct tool {
    tool_spec spec{};
    whilst::effect effect = effect::none;
    /// Should end promptly when cancelled.
    std::function<awaitable<tool_result>(tool_context&, const json::object&)> run{};

    /// Optional: the `subject` of the call's action.
    std::function<std::string(tool_context&, const json::object&)> subject{};
    /// Optional: what a person should see before approving, such as a diff. The default is the subject.
    std::function<std::string(tool_context&, const json::object&)> preview{};

    whilst::subject_kind subject_kind = subject_kind::by_effect;
    /// Its result tells what a file holds, so a rule that hides the file covers this tool too.
    bool reveals_content = false;
    /// A deny or ask rule that names this tool also covers the other tools that could do the same.
    bool guards_others = false;
    /// It works on the workspace though it declares no effect, so it must not overtake a command.
    bool keeps_order = false;
    bool can_become_job = false;
    job_traits jobs{};

    /// Optional: asked only if the agent has a `confinement`.
    std::function<awaitable<whilst::sandboxing>(tool_context&, const json::object&)> sandboxing{};

    /// In place of `run`: gives the tool that the call really is, and changes the arguments to that one's. Rules, hooks
    /// and the user see only that.
    std::function<std::shared_ptr<const tool>(json::object&)> redirect{};
    tool_display display = tool_display::other;
    /// Rules and hooks may name the tool in this spelling too.
    remote_name remote{};
    whilst::overlap overlap = overlap::none;
};

/// A fresh conversation with the same model, rules and tool hooks. Only one that is itself a job can have jobs.
struct subagent_spec {
    std::string task{};
    std::vector<tool> tools{};
    std::vector<prompt_section> prompt{};
    std::size_t max_turns = 30;
    std::vector<briefing> briefings{};
};

}  // namespace whilst
