#pragma once

#include "runtime/jobs/foreground_command.hpp"
#include "runtime/jobs/job_registry.hpp"

#include <list>

namespace whilst {

/// Owns a supervisor's parts, and the coroutine of each job and foreground command.
class supervisor_state : public std::enable_shared_from_this<supervisor_state>, private job_runner::owner {
public:
    using job = job_registry::entry;
    using command = std::shared_ptr<foreground_command>;

    supervisor_state(const asio::any_io_executor& executor, supervisor_options given);

    /// These throw `background_closed`, `invalid_arguments` and, for a job, `background_capacity`.
    job start_job(job_spec spec);
    command start_command(job_spec spec, foreground_options how);
    /// Null if we are closing.
    job follow(job_record known, job_machine::relation ours);

    bool promote();
    std::shared_ptr<durable_execution> foreground_work() const {
        return commands_.empty() ? nullptr : commands_.back()->work();
    }
    bool is_idle() const { return registry.is_empty() && commands_.empty() && leftovers().empty(); }
    std::vector<std::string> leftovers() const;
    awaitable<void> close(close_mode mode);

    const supervisor_options options;
    const store::job_store store;
    executor_set executors;
    whilst::recovery recovery;
    job_registry registry;

private:
    using work = std::shared_ptr<durable_execution>;

    job_record new_record(job_spec spec) const;
    void check_dependencies(const job_spec& spec) const;
    std::size_t count_queued() const;
    job track(job_record record, job_machine::relation ours);
    static awaitable<void> run_job(std::shared_ptr<supervisor_state> self, job one);
    static awaitable<void> run_command(std::shared_ptr<supervisor_state> self, command one);
    awaitable<void> linger(work ended, std::string left_running);
    void close_leftovers(durable_execution& ended) const;

    awaitable<std::unique_ptr<durable_execution>> launch(job_record& record) override;
    void on_started(const job_record& record) override;
    void on_notice(const job_runner& one, const job_notice& notice) override;
    void on_finished(const job_runner& one) override;

    asio::any_io_executor executor_;
    scheduler scheduler_;
    std::list<command> commands_;
    std::list<std::pair<work, std::string>> lingering_;  ///< They have ended, but what they left running may not have.
    task_group tasks_;
    std::optional<close_mode> closing_;
    bool is_closed_ = false;
    condition closed_;
};

}  // namespace whilst
