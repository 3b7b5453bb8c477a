#include "executors/recording_executor.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

namespace whilst {
namespace {

struct recording_tools {
    store::job_store jobs;
    std::shared_ptr<whilst::clock> clock;
    std::vector<std::string> secrets;
};

/// One piece of work, with the coroutine that sees it through whether or not anyone is waiting.
class recorded_work {
public:
    recorded_work(const asio::any_io_executor& executor, job_record job, recording_tools tools)
        : changed(executor), record(std::move(job)), tools_(std::move(tools)), started_(tools_.clock->now()) {}

    void store_start(const job_record& job) {
        auto taken = tools_.jobs.try_claim(job.id());
        if (!taken) throw error(errc::storage_error, "another process holds job " + job.id());
        tools_.jobs.create(*taken, job);
        claim_ = std::move(taken);
        record = job;
        changed.notify_all();
    }

    static awaitable<void> see_through(std::shared_ptr<recorded_work> self) {
        job_end end{.status = job_status::cancelled};
        // Whichever finishes second is cancelled through its slot, and is still waited for.
        co_await first_of(self->collect(end), self->until_stop_or_deadline());
        self->store_end(std::move(end));
        self->changed.notify_all();
    }

    condition changed;
    job_record record;
    std::unique_ptr<execution> inner;
    std::vector<job_notice> notices;
    std::optional<canceller> stopped_by;

private:
    awaitable<void> collect(job_end& end) {
        notice_handler keep = [this](job_notice notice) {
            constexpr std::size_t most_waiting = 1024;
            if (notices.size() < most_waiting) notices.push_back(std::move(notice));
            changed.notify_all();
        };
        try {
            end = co_await inner->wait(std::move(keep));
            if (end.status == job_status::running || end.status == job_status::queued) {
                throw std::runtime_error("the executor gave no end");
            }
        } catch (const std::exception& failure) {
            if (is_cancellation(std::current_exception()) && (stopped_by || timed_out_)) co_return;
            end = {.status = job_status::failed,
                   .content = failure.what(),
                   .error_code = errc::background_execution_error};
        }
    }

    awaitable<void> until_changed(std::optional<duration> timeout) {
        while (!stopped_by && record.spec.timeout == timeout) co_await changed.wait();
    }

    // Promotion changes the deadline.
    awaitable<void> until_stop_or_deadline() {
        while (!stopped_by && !timed_out_) {
            const auto timeout = record.spec.timeout;
            if (timeout) {
                const duration left = std::max(started_ + *timeout - tools_.clock->now(), duration{});
                const std::size_t first = co_await first_of(until_changed(timeout), tools_.clock->sleep(left));
                timed_out_ = first == 1 && !stopped_by && record.spec.timeout == timeout;
            } else {
                co_await until_changed(timeout);
            }
        }
    }

    void store_end(job_end end) {
        if (end.status == job_status::cancelled && timed_out_) end.status = job_status::timed_out;
        if (end.status == job_status::cancelled) end.cancelled_by = stopped_by;
        if (end.ended_at == 0) end.ended_at = unix_time();
        const std::string output = text::mask(text::valid_utf8(end.content), tools_.secrets);
        end.output_bytes = output.size();
        end.content = claim_ ? text::keep_ends(output, text::result_limit, record.output_file()) : output;
        record.end = std::move(end);
        const auto claim = std::exchange(claim_, std::nullopt);
        if (!claim) return;
        try {
            claim->log->write(0, output);
        } catch (const error&) {
            // That costs the log, and must not cost the record.
            record.end->gap = {0, output.size()};
        }
        try {
            record = tools_.jobs.update(*claim, record, store::durability::synced);
        } catch (const error& failure) {
            record.end->storage_problem = failure.what();
        }
    }

    recording_tools tools_;
    duration started_;
    std::optional<store::job_claim> claim_;
    bool timed_out_ = false;
};

class recorded_execution : public durable_execution {
public:
    explicit recorded_execution(std::shared_ptr<recorded_work> work) : work_(std::move(work)) {}

    awaitable<job_end> wait(notice_handler on_notice) override {
        for (;;) {
            while (on_notice && !work_->notices.empty()) {
                for (job_notice& notice : std::exchange(work_->notices, {})) on_notice(std::move(notice));
            }
            if (work_->record.end) co_return *work_->record.end;
            co_await work_->changed.wait();
        }
    }

    void stop(canceller who) override {
        if (!work_->stopped_by) work_->stopped_by = who;
        work_->changed.notify_all();
    }

    bool release(bool /*leftovers*/) override { return false; }

    awaitable<bool> promote(const job_record& job) override {
        const bool is_promoted = co_await work_->inner->promote(job);
        if (!is_promoted || work_->record.end) co_return false;
        work_->store_start(job);
        co_return true;
    }

    awaitable<output_slice> read(std::optional<std::uint64_t> offset, std::size_t limit) override {
        return work_->inner->read(offset, limit);
    }

    awaitable<void> type(std::string text) override { return work_->inner->type(std::move(text)); }

private:
    std::shared_ptr<recorded_work> work_;
};

class recording_executor : public durable_executor {
public:
    recording_executor(const asio::any_io_executor& executor, std::shared_ptr<job_executor> inner,
                       recording_tools tools)
        : executor_(executor), inner_(std::move(inner)), tools_(std::move(tools)), tasks_(executor) {}

    std::string type() const override { return "host"; }

    awaitable<std::unique_ptr<durable_execution>> launch(const job_record& job) override {
        auto work = std::make_shared<recorded_work>(executor_, job, tools_);
        if (!job.handle.empty()) work->store_start(job);
        try {
            work->inner = co_await inner_->start(job);
        } catch (const std::exception&) {
            if (!job.handle.empty()) tools_.jobs.remove(job.id());
            throw;
        }
        tasks_.spawn(recorded_work::see_through(work));
        co_return std::make_unique<recorded_execution>(std::move(work));
    }

    awaitable<probe_result> probe(const job_record& job) override { co_return probe_by_claim(tools_.jobs, job.id()); }

    awaitable<void> close() override {
        co_await tasks_.join();
        if (inner_) co_await inner_->close();
    }

private:
    asio::any_io_executor executor_;
    std::shared_ptr<job_executor> inner_;
    recording_tools tools_;
    task_group tasks_;
};

}  // namespace

std::shared_ptr<durable_executor> make_recording_executor(const asio::any_io_executor& executor,
                                                          std::shared_ptr<job_executor> inner,
                                                          const supervisor_options& options) {
    return std::make_shared<recording_executor>(
        executor, std::move(inner), recording_tools{options.storage.jobs(), options.clock, options.secrets});
}

probe_result probe_by_claim(const store::job_store& jobs, const std::string& id) {
    // In this order: a runner that lets go between the two has written its end.
    const bool is_claimed = jobs.is_claimed(id);
    probe_result result{is_claimed ? probe_result::state::running : probe_result::state::gone};
    try {
        result.record = jobs.load(id);
    } catch (const error&) {
        // The runner may still know.
        if (!is_claimed) throw;
    }
    if (result.record && result.record->end) result.found = probe_result::state::ended;
    return result;
}

}  // namespace whilst
