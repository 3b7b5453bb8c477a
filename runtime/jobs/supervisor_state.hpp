#pragma once

#include "runtime/jobs/foreground_command.hpp"
#include "runtime/jobs/job_registry.hpp"

#include <list>

namespace whilst {

/// Hears of one supervisor's own jobs. None of these may throw, and each may be empty.
struct job_listener {
    std::function<void(const job_record&)> on_start{};
    std::function<void(const job_record&)> on_end{};
    std::function<void(const job_record&, const job_notice&)> on_notice{};
    /// The work for a job that has none in its spec, when it is submitted or resumed. Null if there is none.
    std::function<std::shared_ptr<const job_work>(const job_spec&)> work_for{};
};

/// One guest's share of a workspace's jobs: it owns the coroutine of each job that the guest follows, and of each of
/// its foreground commands. News of a job goes to its own guest's listener, and to no other.
class supervisor_state : public std::enable_shared_from_this<supervisor_state>, private job_runner::owner {
public:
    using job = job_registry::entry;
    using command = std::shared_ptr<foreground_command>;

    struct guest_options {
        std::shared_ptr<working_folder> folder;
        std::shared_ptr<const job_scope> scope{};  ///< Null takes the workspace's.
        /// Optional: its close is this one's too, and it takes over what this guest's commands leave running.
        std::shared_ptr<supervisor_state> parent{};
        std::string conversation_id{};  ///< Whose `scope` that is.
    };

    /// The supervisor that closes the engine when it is closed.
    static std::shared_ptr<supervisor_state> make_owner(const std::shared_ptr<job_engine>& engine);
    static std::shared_ptr<supervisor_state> make_guest(const std::shared_ptr<job_engine>& engine, guest_options given);
    supervisor_state(std::shared_ptr<job_engine> shared, guest_options given);

    /// These throw `background_closed`, `invalid_arguments` and, for a job, `background_capacity`.
    job start_job(job_spec spec);
    command start_command(job_spec spec, foreground_options how);
    /// Null if the supervisor is closing.
    job follow(job_record known, job_machine::relation ours);

    bool promote();
    /// Null if that call has no foreground command here, or it has yet to start.
    std::shared_ptr<durable_execution> foreground_work(std::string_view conversation_id,
                                                       std::string_view call_id) const;
    bool is_idle() const { return registry.is_empty() && commands_.empty() && leftovers().empty(); }
    std::vector<std::string> leftovers() const;
    const job_scope& scope() const { return guest_.scope ? *guest_.scope : engine->scope; }
    const std::string& conversation_id() const { return guest_.conversation_id; }
    const std::shared_ptr<working_folder>& folder() const { return guest_.folder; }

    /// The two halves of a close, which the engine does for all its supervisors at once. The first mode stands.
    void begin_closing(close_mode mode);
    awaitable<void> join();
    awaitable<void> close(close_mode mode);
    bool is_closing() const { return closing_.has_value(); }

    const std::shared_ptr<job_engine> engine;
    job_listener listener;
    job_registry registry;

private:
    using work = std::shared_ptr<durable_execution>;

    job_record new_record(job_spec spec) const;
    void require_room_elsewhere() const;
    job track(job_record record, job_machine::relation ours);
    static awaitable<void> run_job(std::shared_ptr<supervisor_state> self, job one);
    static awaitable<void> run_command(std::shared_ptr<supervisor_state> self, command one);
    static awaitable<void> linger(std::shared_ptr<supervisor_state> self, work ended, std::string left_running);
    void close_leftovers(durable_execution& ended) const;

    awaitable<std::unique_ptr<durable_execution>> launch(job_record& record) override;
    awaitable<std::unique_ptr<durable_execution>> attach(job_record record, bool as_owner) override;
    void on_started(const job_record& record) override;
    void on_notice(const job_runner& one, const job_notice& notice) override;
    void on_finished(const job_runner& one) override;

    guest_options guest_;
    bool owns_engine_ = false;
    scheduler scheduler_;
    std::list<command> commands_;
    /// Commands that have ended, each with the names of what it left running.
    std::list<std::pair<work, std::string>> lingering_;
    task_group tasks_;
    std::optional<close_mode> closing_;
    semaphore one_close_;
};

/// Cancels the jobs of those of `jobs` that are subagents. One that is paused, or cannot resume, cannot do that itself.
awaitable<void> cancel_jobs_under(supervisor_state& self, std::span<const job_record> jobs, canceller who);

}  // namespace whilst
