#include "runtime/executors/coroutine/recorded_work.hpp"

#include "runtime/async/readable.hpp"
#include "runtime/linux/system.hpp"

#include <whilst/error.hpp>

namespace whilst {

void recorded_work::store_start(const job_record& job, bool may_wait) {
    admission ticket(tools_.jobs, job);
    job_record stored = job;
    stored.queued = !ticket.enter(may_wait);
    auto taken = tools_.jobs.try_claim(job.id());
    if (!taken) throw error(errc::storage_error, "another process holds job " + job.id());
    tools_.jobs.create(*taken, stored);
    claim_ = std::move(taken);
    admission_ = std::move(ticket);
    stop_listener_ = os::listen_on(stop_address_of(job.id()), 1);
    record = std::move(stored);
    changed.notify_all();
}

bool recorded_work::store_resumption() {
    claim_ = tools_.jobs.try_claim(record.id());
    if (!claim_ || tools_.jobs.load(record.id()).value_or(record).end) return false;
    has_run_before_ = !record.queued;
    // The job's dependencies had completed when it first began.
    job_record to_admit = record;
    if (has_run_before_) to_admit.spec.after.clear();
    admission_.emplace(tools_.jobs, to_admit);
    stop_listener_ = os::listen_on(stop_address_of(record.id()), 1);
    record.queued = admission_->advance() != admission::state::admitted;
    if (!record.queued) store_running();
    return true;
}

awaitable<void> recorded_work::see_through(std::shared_ptr<recorded_work> self) {
    job_end end{.status = job_status::cancelled};
    // Whichever finishes second is cancelled through its slot, and is still waited for.
    co_await first_of(self->perform(end), alongside(self->until_stop_or_deadline(), self->listen_for_stop()));
    self->is_paused = self->is_pausing && !self->stopped_by && !self->timed_out_ && end.status == job_status::cancelled;
    if (!self->is_paused) self->store_end(std::move(end));
    self->claim_.reset();
    self->stop_listener_ = {};
    self->admission_.reset();
    self->record.spec.work.reset();
    self->changed.notify_all();
    // Until its end is stored the job looks paused, and its dependents would wait for ever.
    while (!self->record.lives_by_claim && self->record.end && !self->record.end->storage_problem.empty()) {
        co_await self->tools_.clock->sleep(std::chrono::seconds(1));
        self->try_to_store_end();
    }
}

awaitable<void> recorded_work::perform(job_end& end) {
    notice_handler tell = std::bind_front(&recorded_work::keep, this);
    try {
        auto state = admission::state::admitted;
        while (record.queued && (state = admission_->advance()) == admission::state::waiting)
            co_await until_readable(admission_->signal(), admission_->retry_after(), *tools_.clock);
        if (record.queued && must_stop()) co_return;
        if (state == admission::state::skipped) {
            end = admission_->skipped_end();
            co_return;
        }
        if (record.queued) store_running();
        if (!inner) inner = co_await tools_.inner->start(record);
        end = co_await inner->wait(std::move(tell));
        if (end.status == job_status::running || end.status == job_status::queued) {
            throw std::runtime_error("the executor gave no end");
        }
    } catch (const std::exception& failure) {
        if (is_cancellation(std::current_exception()) && (must_stop() || timed_out_)) co_return;
        end = {.status = job_status::failed,
               .content = failure.what(),
               .error_code = to_string(errc::background_execution_error)};
    }
}

void recorded_work::store_running() {
    record.queued = false;
    record.started_at = unix_time();
    started_ = tools_.clock->now();
    tools_.jobs.update(claim_.value(), record, store::durability::lazy);
    keep({.what = job_notice::kind::started, .at = record.started_at});
}

void recorded_work::keep(job_notice notice) {
    constexpr std::size_t most_waiting = 1024;
    if (notice.what == job_notice::kind::matched && record.spec.service && claim_ &&
        !std::exchange(record.ready, true)) {
        tools_.jobs.try_update(*claim_, record);
        admission_->announce_ready();
    }
    if (notice.what == job_notice::kind::resumable && claim_) {
        record.spec.kind = notice.text;
        record.spec.arguments = notice.arguments;
        record.executor = pausing_executor;
        record.lives_by_claim = false;
        tools_.jobs.try_update(*claim_, record);
    }
    if (notices.size() < most_waiting) notices.push_back(std::move(notice));
    changed.notify_all();
}

// Starting and promotion change the deadline.
awaitable<void> recorded_work::until_stop_or_deadline() {
    while (!must_stop()) {
        if (record.queued || !record.spec.timeout) {
            co_await changed.wait();
            continue;
        }
        const duration left = started_ + *record.spec.timeout - tools_.clock->now();
        timed_out_ = left <= duration{};
        if (timed_out_) break;
        co_await first_of(changed.wait(), tools_.clock->sleep(left));
    }
}

awaitable<void> recorded_work::listen_for_stop() {
    while (!stop_listener_) co_await changed.wait();
    do {
        co_await until_readable(stop_listener_.get(), std::nullopt, *tools_.clock);
    } while (!os::accept_from(stop_listener_.get()));
    stop(canceller::user);
}

void recorded_work::store_end(job_end end) {
    if (end.status == job_status::cancelled && timed_out_) end.status = job_status::timed_out;
    if (end.status == job_status::cancelled) end.cancelled_by = stopped_by;
    const std::string output = text::mask(text::valid_utf8(end.content), tools_.secrets);
    end.content = claim_ ? text::keep_ends(output, text::result_limit, record.output_file()) : output;
    end.output_bytes = output.size();
    // Resumed work may be queued again, and work that is admitted may fail to start.
    record.queued = !inner && !has_run_before_;
    record.conclude(std::move(end));
    if (!claim_) return;
    try {
        // Work that has kept a log of its own has its result there too, unless that had to be cut.
        const std::uint64_t logged = claim_->log->size();
        if (logged == 0 || output.size() > text::result_limit) claim_->log->write(logged, output);
        record.end->output_bytes = claim_->log->size();
        record.end->gap = {};
    } catch (const error&) {
        // If the log cannot be written, still store the record.
        record.end->gap = {0, output.size()};
    }
    try_to_store_end();
}

void recorded_work::try_to_store_end() {
    try {
        const auto claim = claim_ ? claim_ : tools_.jobs.try_claim(record.id());
        if (!claim) return;
        record.end->storage_problem.clear();
        record = tools_.jobs.update(*claim, record, store::durability::synced);
    } catch (const error& failure) {
        record.end->storage_problem = failure.what();
    }
}

}  // namespace whilst
