#pragma once

#include "runtime/executors/slurm/cluster_files.hpp"
#include "runtime/executors/slurm/controller.hpp"

namespace whilst::slurm {

/// A job that has been recorded for the cluster. The files are the truth, and Slurm is asked only to learn of a job
/// that died without a word.
class cluster_job final : public durable_execution {
public:
    /// The references must outlive it.
    cluster_job(const asio::any_io_executor& executor, controller& slurm, const supervisor_options& options,
                job_record job);

    /// The job as it stands, with an end if it has one or can no longer get one. Slurm's word may be `most_age` old.
    awaitable<job_record> look(duration most_age);

    bool is_queued() const override { return job_.queued; }
    awaitable<job_end> wait(notice_handler on_notice) override;
    void stop(canceller who) override;
    bool release(bool leftovers) override;
    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override;

private:
    void reload();
    json::object news() const;
    awaitable<void> consult(duration most_age);
    void judge(const queue_view& queue);
    void end_as_lost(const std::string& state);
    awaitable<void> ask_to_stop(canceller who);
    awaitable<void> run_scancel();
    awaitable<void> follow_slurm();
    awaitable<void> follow_files(notice_handler on_notice);
    void tell_news(const notice_handler& on_notice);

    controller& slurm_;
    const supervisor_options& options_;
    cluster_files files_;
    job_record job_;
    std::string reason_;
    std::uint64_t notices_told_ = 0;
    std::optional<canceller> to_stop_;
    bool is_stopping_ = false;
    bool is_released_ = false;
    condition changed_;
};

}  // namespace whilst::slurm
