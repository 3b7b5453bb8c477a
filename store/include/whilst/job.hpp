#pragma once

#include <whilst/text.hpp>

#include <boost/json/object.hpp>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace whilst {

namespace json = boost::json;
using duration = std::chrono::milliseconds;

/// A job is `queued` or `running` until it moves, once, to one of the others.
enum class job_status { running, completed, failed, timed_out, cancelled, interrupted, queued, skipped };
enum class canceller { model, user, shutdown };
/// Which of a job's ends are a reason for a model request.
enum class wake_on { end, failure };

std::string_view to_string(job_status status);
std::string_view to_string(canceller who);

inline constexpr const char* shell_kind = "shell";

struct job_work;
struct sandbox_rules;

/// What a server calls itself and one of its tools, before the names are made fit for a model. Empty for other tools.
struct remote_name {
    std::string server{};
    std::string tool{};

    auto operator<=>(const remote_name&) const = default;
};

/// What only a job of the kind `shell` has.
struct bash_options {
    bool interactive = false;              ///< Gets a pseudo-terminal.
    std::vector<std::string> notify_on{};  ///< An output line that contains one of these is reported.
    int notify_limit = 1;
    static constexpr int highest_notify_limit = 100;
    /// Confines the command. A record keeps only whether there was a sandbox, as `is_confined`.
    std::shared_ptr<const sandbox_rules> sandbox{};
    bool is_confined = false;
};

/// Some slow work. Every job has the header, which says when it may run and who asked for it. `bash` or `arguments` is
/// the payload of its kind, and `call_arguments` are those of the tool call that made it.
struct job_spec {
    /// For a `shell` job, what bash runs. For another kind, a line that says what the work is.
    std::string command{};
    std::optional<duration> timeout{};  ///< Counted from the start. Empty takes the supervisor's default.
    bool service = false;               ///< Holds no run open, has no default deadline and stops with its owner.
    bash_options bash{};

    std::string kind = shell_kind;
    json::object arguments{};  ///< What a job of another kind needs, in that kind's own terms.
    std::string label{};       ///< For people. May be empty.
    std::string on{};          ///< One of `supervisor_options::executors`. Empty takes the default.

    std::string name{};                ///< See `is_job_name`.
    std::vector<std::string> after{};  ///< The ids of the jobs that must complete first.
    std::optional<wake_on> wake{};

    std::string id{};  ///< A UUID. Empty makes a new one.
    std::string tool_name = "shell";
    std::string source_tool_call_id{};
    std::string conversation_id{};

    std::shared_ptr<const job_work> work{};        ///< Of a coroutine. It is not stored.
    std::optional<json::object> call_arguments{};  ///< As the hooks saw them, if a call made the job.
    std::string folder{};                          ///< Where the job runs. Empty takes its submitter's working folder.
    remote_name remote{};                          ///< Of the tool, for the hooks that see the job's output.
};

/// Where a capped log leaves out the middle of the output.
struct log_gap {
    std::uint64_t at = 0;       ///< The offset of the first byte left out.
    std::uint64_t dropped = 0;  ///< How many bytes are left out. 0 means that the log is whole.
};

/// How a job ended.
struct job_end {
    job_status status = job_status::completed;
    std::optional<int> exit_code{};
    std::optional<int> signal{};
    std::string content{};     ///< The output as plain text, or its two ends.
    std::string error_code{};  ///< Empty takes the status's own code.
    std::uint64_t output_bytes = 0;
    log_gap gap{};
    std::int64_t ended_at = 0;  ///< Milliseconds since the Unix epoch.
    std::optional<canceller> cancelled_by{};
    bool never_started = false;
    std::string left_running{};     ///< Names what the command started and did not wait for. It is not stored.
    std::string storage_problem{};  ///< Why this end is not on disk yet, if it should be and is not.
};

/// Limits apply per conversation. Jobs without one share a queue.
struct queue_limits {
    std::size_t max_jobs = 0;  ///< 0 is no limit.
    std::size_t max_queued = 0;
};

struct job_record {
    job_spec spec{};
    std::string handle{};         ///< `bg_0001`. Empty for a foreground command, which is never stored.
    std::int64_t started_at = 0;  ///< Whilst the job is queued, when it was submitted.
    std::optional<job_end> end{};
    bool queued = false;
    std::string executor{};  ///< The `durable_executor::type` that can find the work.
    json::object locator{};  ///< What that executor needs to find it, besides the id.
    std::string log_path{};  ///< Set by whoever loads or starts the job.
    bool ready = false;      ///< It is a service whose `notify_on` has matched.
    queue_limits limits{};   ///< For the job's executor. They are not stored.
    /// The job is lost once no process holds its claim. False for one that pauses, or runs on another machine.
    bool lives_by_claim = true;

    const std::string& id() const { return spec.id; }
    job_status status() const { return end ? end->status : queued ? job_status::queued : job_status::running; }
    /// The id under which this job's end is delivered, fixed from submission.
    std::string event_id() const;
    /// The absolute path of the job's log.
    const std::string& output_file() const { return log_path; }
    /// For `text::plain`. It refers to this record.
    text::output_source output_source() const { return {spec.bash.interactive, log_path}; }
    /// How long the job ran, or has run so far.
    duration elapsed() const;
    /// Gives the job its end, dated now if it has no date. If the job is still queued, the result says so.
    void conclude(job_end how);
};

/// A piece of a job's output, as the job wrote it.
struct output_slice {
    std::string bytes{};
    std::uint64_t offset = 0;  ///< Past the offset asked for, if the log no longer has that part.
    std::uint64_t total = 0;   ///< All the bytes that the job has written.
    bool is_expired = false;   ///< The job has ended, and its log is gone.

    std::uint64_t next_offset() const { return offset + bytes.size(); }
};

/// News of a job that has not ended. The numbers are part of event ids and of the keeper's messages.
struct job_notice {
    enum class kind {
        matched,      ///< `text` is an output line that contains one of `notify_on`.
        prompt,       ///< `text`, the latest output, has ended in a question for some time.
        silent,       ///< The job has printed nothing for a long time. `text` is its latest output.
        active,       ///< A stalled job has printed again, or been typed into.
        unreachable,  ///< The job's state has been hidden for some time, and still is. `text` says why.
        left_alone,   ///< This program cannot follow the job, so no end will be told.
        started,      ///< A queued job has begun.
        reached,      ///< The state of a job that was `unreachable` is known again.
        not_ready,    ///< A service has printed for a long time, but none of `notify_on`. `text` is its latest output.
        resumable,    ///< See `job_output::resume_as`: `text` is the kind. A supervisor does not pass this on.
    };

    kind what = kind::matched;
    std::string text{};
    int number = 0;            ///< Counts the notices of one kind, so that one which is told twice can be known again.
    std::int64_t at = 0;       ///< For `started`: when, as in `job_record::started_at`.
    json::object arguments{};  ///< For `resumable`.
};

/// Up to 64 letters, digits, `-` and `_`, and not like a handle or a UUID.
bool is_job_name(std::string_view text);

/// Milliseconds since the Unix epoch.
std::int64_t unix_time();

/// Such as `failed (exit 7)`.
std::string job_outcome(const job_record& job);
/// `{content, error_code, is_error}`.
json::object result_json(const job_end& end);
/// What every report of a job has: `job_id`, `handle`, `source_tool_call_id`, `tool_name`, `command`, cut to that
/// many bytes, and any `name`.
json::object identity_json(const job_record& job, std::size_t longest_command = std::string::npos);
/// Adds what every report of an ended job has: `status`, `exit_code`, `signal`, `duration_ms`, `output_bytes`,
/// `output_file`, `result` and, where they apply, `cancelled_by` and `never_started`.
void add_outcome(json::object& report, const job_record& ended);

/// The stored form, which docs/durability.md describes.
json::object to_json(const job_record& record);
json::object to_json(const job_end& end);

/// These check the schema and the state invariants, and throw `whilst::error` with the cause.
job_record parse_job_record(const json::object& stored);
job_end parse_job_end(const json::object& stored);

}  // namespace whilst
