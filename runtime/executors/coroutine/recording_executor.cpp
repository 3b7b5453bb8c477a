#include "runtime/executors/coroutine/recording_executor.hpp"

#include "runtime/executors/coroutine/visited_work.hpp"
#include "runtime/jobs/logged_ends.hpp"
#include "runtime/jobs/recovery.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

class recorded_execution : public durable_execution {
public:
    explicit recorded_execution(std::shared_ptr<recorded_work> work) : work_(std::move(work)) {}

    bool is_queued() const override { return work_->record.queued; }

    awaitable<job_end> wait(notice_handler on_notice) override {
        for (;;) {
            while (on_notice && !work_->notices.empty()) {
                for (job_notice& notice : std::exchange(work_->notices, {})) on_notice(std::move(notice));
            }
            if (work_->record.end) co_return *work_->record.end;
            if (work_->is_paused) throw error(errc::background_closed, "it is paused");
            co_await work_->changed.wait();
        }
    }

    void stop(canceller who) override {
        if (!work_->stopped_by) work_->stopped_by = who;
        work_->changed.notify_all();
    }

    bool release(bool /*leftovers*/) override {
        work_->is_pausing = work_->record.executor == pausing_executor;
        work_->changed.notify_all();
        return work_->is_pausing;
    }

    awaitable<bool> promote(const job_record& job) override {
        const bool is_promoted = co_await work_->inner->promote(job);
        if (!is_promoted || work_->record.end) co_return false;
        work_->store_start(job, false);
        co_return true;
    }

    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override {
        if (!work_->inner) co_return output_slice{};
        co_return co_await work_->inner->read(offset, limit);
    }

    awaitable<void> type(std::string text) override {
        if (!work_->inner) throw error(errc::background_job_state, "the job is queued, and has yet to start");
        return work_->inner->type(std::move(text));
    }

private:
    std::shared_ptr<recorded_work> work_;
};

class recording_executor : public durable_executor {
public:
    recording_executor(const asio::any_io_executor& executor, recording_tools tools, const supervisor_options& options,
                       without_owner fate)
        : executor_(executor), tools_(std::move(tools)), place_(options.storage), fate_(fate), tasks_(executor) {}

    std::string type() const override { return fate_ == without_owner::pauses ? pausing_executor : "host"; }
    bool holds_claims() const override { return fate_ == without_owner::is_interrupted; }
    bool has_queue() const override { return true; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& job) override {
        auto work = std::make_shared<recorded_work>(executor_, job, tools_);
        if (!job.handle.empty()) work->store_start(job, true);
        try {
            if (!work->record.queued) work->inner = co_await tools_.inner->start(work->record);
        } catch (const std::exception&) {
            if (!job.handle.empty()) tools_.jobs.remove(job.id());
            throw;
        }
        co_return follow(std::move(work));
    }

    awaitable<probe_result> probe(const job_record& job) override {
        probe_result result = probe_by_claim(tools_.jobs, job.id());
        const bool is_paused = result.found == probe_result::state::gone && fate_ == without_owner::pauses &&
                               is_conversation_stored(place_, job.spec.conversation_id);
        if (is_paused) result.found = probe_result::state::running;
        co_return result;
    }

    awaitable<std::unique_ptr<durable_execution>> attach(const job_record& job, bool as_owner) override {
        const bool may_be_paused = fate_ == without_owner::pauses;
        if (!as_owner) co_return visit_work(executor_, job, tools_, may_be_paused);
        if (!may_be_paused) co_return nullptr;
        auto work = std::make_shared<recorded_work>(executor_, job, tools_);
        co_return work->store_resumption() ? follow(std::move(work)) : nullptr;
    }

    awaitable<void> close() override {
        co_await tasks_.stop();
        co_await tools_.inner->close();
    }

private:
    std::unique_ptr<durable_execution> follow(std::shared_ptr<recorded_work> work) {
        tasks_.spawn(recorded_work::see_through(work));
        return std::make_unique<recorded_execution>(std::move(work));
    }

    asio::any_io_executor executor_;
    recording_tools tools_;
    storage place_;
    without_owner fate_;
    task_group tasks_;
};

}  // namespace

std::shared_ptr<durable_executor> make_recording_executor(const asio::any_io_executor& executor,
                                                          std::shared_ptr<job_executor> inner,
                                                          const supervisor_options& options, without_owner fate) {
    recording_tools tools{options.storage.jobs(), options.clock, options.secrets, std::move(inner)};
    return std::make_shared<recording_executor>(executor, std::move(tools), options, fate);
}

}  // namespace whilst
