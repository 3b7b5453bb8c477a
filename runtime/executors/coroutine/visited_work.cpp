#include "runtime/executors/coroutine/visited_work.hpp"

#include "runtime/jobs/recovery.hpp"
#include "runtime/linux/system.hpp"
#include "store/base/files.hpp"
#include "store/records/output_log.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

class visited_work final : public durable_execution {
public:
    visited_work(const asio::any_io_executor& executor, job_record job, recording_tools tools, bool may_be_paused)
        : job_(std::move(job)), tools_(std::move(tools)), may_be_paused_(may_be_paused), changed_(executor) {}

    bool is_queued() const override { return job_.queued; }

    awaitable<job_end> wait(notice_handler /*on_notice*/) override {
        constexpr duration blind_wait{250};
        while (!is_released_) {
            if (stopped_by_) ask_to_stop(*stopped_by_);
            const store::descriptor beacon = watch_job(job_.id());
            const probe_result found = probe_by_claim(tools_.jobs, job_.id());
            if (found.found == probe_result::state::ended) co_return found.record.value().end.value();
            if (found.found == probe_result::state::gone && !may_be_paused_) break;
            const auto delay = beacon && !stopped_by_ ? std::nullopt : std::optional(blind_wait);
            co_await first_of(changed_.wait(), until_readable(beacon.get(), delay, *tools_.clock));
        }
        throw error(errc::background_job_state, "its process has gone");
    }

    void stop(canceller who) override {
        stopped_by_ = who;
        changed_.notify_all();
    }

    // Asked again at each look, since its owner may have been pausing or resuming it.
    void ask_to_stop(canceller who) {
        if (os::connect_to(stop_address_of(job_.id())) || !may_be_paused_) return;
        try {
            const auto claim = tools_.jobs.try_claim(job_.id());
            if (!claim) return;
            job_ = tools_.jobs.load(job_.id()).value_or(job_);
            job_end end{.status = job_status::cancelled, .cancelled_by = who};
            store::summarise_log(*claim->log, end, job_.output_source(), tools_.secrets);
            job_.conclude(std::move(end));
            tools_.jobs.update(*claim, job_, store::durability::synced);
        } catch (const error&) {
            is_released_ = true;
        }
    }

    bool release(bool /*leftovers*/) override {
        is_released_ = true;
        changed_.notify_all();
        return true;
    }

    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override {
        const auto log = tools_.jobs.open_log(job_.id());
        co_return store::read_log(*log, {}, log->size(), offset, limit);
    }

private:
    job_record job_;
    recording_tools tools_;
    bool may_be_paused_;
    condition changed_;
    std::optional<canceller> stopped_by_;
    bool is_released_ = false;
};

}  // namespace

std::unique_ptr<durable_execution> visit_work(const asio::any_io_executor& executor, const job_record& job,
                                              recording_tools tools, bool may_be_paused) {
    if (!watch_job(job.id()) && (!may_be_paused || tools.jobs.is_claimed(job.id()))) return nullptr;
    return std::make_unique<visited_work>(executor, job, std::move(tools), may_be_paused);
}

}  // namespace whilst
