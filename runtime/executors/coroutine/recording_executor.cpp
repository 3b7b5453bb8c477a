#include "runtime/async/readable.hpp"
#include "runtime/executors/coroutine/executors.hpp"
#include "runtime/executors/coroutine/recorded_work.hpp"
#include "runtime/jobs/logged_ends.hpp"
#include "runtime/jobs/recovery.hpp"
#include "runtime/linux/system.hpp"
#include "store/records/output_log.hpp"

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

    void stop(canceller who) override { work_->stop(who); }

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

/// Follows, through its record and its log, work that another process runs or that is paused.
class visited_work final : public durable_execution {
public:
    visited_work(const asio::any_io_executor& executor, job_record job, const recording_tools& tools, bool may_pause)
        : job_(std::move(job)), tools_(tools), may_pause_(may_pause), changed_(executor) {}

    bool is_queued() const override { return job_.queued; }

    awaitable<job_end> wait(notice_handler /*on_notice*/) override {
        constexpr duration blind_wait{250};
        while (!is_released_) {
            // Asked at each look, since the owner may have been pausing or resuming the job.
            if (stopped_by_ && !os::connect_to(stop_address_of(job_.id())) && may_pause_) cancel_if_paused();
            const store::descriptor beacon = watch_job(job_.id());
            const probe_result found = probe_by_claim(tools_.jobs, job_.id());
            if (found.found == probe_result::state::ended) co_return found.record.value().end.value();
            if (found.found == probe_result::state::gone && !may_pause_) break;
            const auto delay = beacon && !stopped_by_ ? std::nullopt : std::optional(blind_wait);
            co_await first_of(changed_.wait(), until_readable(beacon.get(), delay, *tools_.clock));
        }
        throw error(errc::background_job_state, "its process has gone");
    }

    void stop(canceller who) override {
        stopped_by_ = who;
        changed_.notify_all();
    }

    bool release(bool /*leftovers*/) override {
        changed_.notify_all();
        return is_released_ = true;
    }

    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override {
        const auto log = tools_.jobs.open_log(job_.id());
        co_return store::read_log(*log, {}, log->size(), offset, limit);
    }

private:
    void cancel_if_paused() {
        const auto claim = tools_.jobs.try_claim(job_.id());
        if (!claim) return;
        job_record job = tools_.jobs.load(job_.id()).value_or(job_);
        job_end end{.status = job_status::cancelled, .cancelled_by = stopped_by_};
        store::summarise_log(*claim->log, end, job.output_source(), tools_.secrets);
        job.conclude(std::move(end));
        tools_.jobs.update(*claim, job, store::durability::synced);
    }

    job_record job_;
    recording_tools tools_;
    bool may_pause_;
    condition changed_;
    std::optional<canceller> stopped_by_;
    bool is_released_ = false;
};

class recording_executor : public durable_executor {
public:
    recording_executor(const asio::any_io_executor& executor, std::shared_ptr<job_executor> inner,
                       const supervisor_options& options, without_owner fate)
        : executor_(executor),
          tools_{options.storage.jobs(), options.clock, options.secrets, std::move(inner)},
          place_(options.storage),
          fate_(fate),
          tasks_(executor) {}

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
        const bool may_pause = fate_ == without_owner::pauses;
        if (!as_owner && (watch_job(job.id()) || (may_pause && !tools_.jobs.is_claimed(job.id()))))
            co_return std::make_unique<visited_work>(executor_, job, tools_, may_pause);
        if (!as_owner || !may_pause) co_return nullptr;
        auto work = std::make_shared<recorded_work>(executor_, job, tools_);
        co_return work->store_resumption() ? follow(std::move(work)) : nullptr;
    }

    job_placement placement_of(const job_record& job) const override {
        return {.is_paused = fate_ == without_owner::pauses && !job.end && !tools_.jobs.is_claimed(job.id())};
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
    return std::make_shared<recording_executor>(executor, std::move(inner), options, fate);
}

}  // namespace whilst
