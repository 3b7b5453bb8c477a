#include "runtime/jobs/foreground_command.hpp"

#include "runtime/jobs/job_runner.hpp"

namespace whilst {
namespace {

constexpr duration foreground_timeout = std::chrono::seconds(120);

}  // namespace

foreground_command::foreground_command(job_engine& engine, job_record command, foreground_options how, scheduler& slots)
    : record_(std::move(command)),
      job_timeout_(slots.deadline_of(record_.spec)),
      how_(how),
      scheduler_(slots),
      problems_(engine.recovery),
      clock_(*engine.options.clock),
      changed_(engine.executor) {
    if (!how_.may_promote) how_.promote_after.reset();
    // The default must not end a command that was about to be promoted.
    const duration until_promotion = how_.promote_after.value_or(duration{}) + std::chrono::seconds(1);
    record_.spec.timeout = record_.spec.timeout.value_or(std::max(foreground_timeout, until_promotion));
}

awaitable<std::shared_ptr<durable_execution>> foreground_command::run(durable_executor& executor) {
    try {
        work_ = co_await executor.launch(record_);
    } catch (const std::exception&) {
        start_failure_ = as_start_failure();
        co_return nullptr;
    }
    if (stopped_by_) work_->stop(*stopped_by_);
    while (!record_.end && record_.handle.empty()) {
        co_await first_of(collect_end(), until_promotion_is_due());
        if (!record_.end && !stopped_by_ && scheduler_.has_room(record_)) co_await try_promotion();
        promotion_asked_ = false;
    }
    co_return std::exchange(work_, nullptr);
}

awaitable<void> foreground_command::collect_end() {
    try {
        record_.end = co_await work_->wait(nullptr);
    } catch (const std::exception& failure) {
        if (is_cancellation(std::current_exception())) throw;
        record_.end = job_end{.status = job_status::interrupted, .content = failure.what(), .ended_at = unix_time()};
    }
}

/// The waits are quiet, since most commands end first, and their results should not wait for any unwinding.
awaitable<void> foreground_command::until_promotion_is_due() {
    const auto delay = std::exchange(how_.promote_after, std::nullopt);
    if (!delay) co_return co_await until_promotion_is_asked();
    co_await first_of(until_promotion_is_asked(), clock_.sleep_quietly(*delay));
}

awaitable<void> foreground_command::until_promotion_is_asked() {
    for (bool may_wait = true; may_wait && !promotion_asked_;) may_wait = co_await changed_.wait_quietly();
}

awaitable<void> foreground_command::try_promotion() {
    job_record job = record_;
    job.spec.work.reset();
    job.spec.timeout = job_timeout_;
    try {
        co_await scheduler_.enrol(job);
        const bool is_promoted = co_await work_->promote(job);
        if (is_promoted) record_ = job;
    } catch (const std::exception& failure) {
        problems_.report(std::string("a command stays in the foreground: ") + failure.what());
    }
    if (record_.handle.empty()) scheduler_.withdraw(job);
}

void foreground_command::finish() {
    is_finished_ = true;
    changed_.notify_all();
}

void foreground_command::stop(canceller who) {
    if (stopped_by_) return;
    stopped_by_ = who;
    if (work_) work_->stop(who);
}

bool foreground_command::request_promotion() {
    if (!how_.may_promote || !scheduler_.has_room(record_)) return false;
    promotion_asked_ = true;
    changed_.notify_all();
    return true;
}

const job_record& foreground_command::outcome() const {
    if (start_failure_) std::rethrow_exception(start_failure_);
    return record_;
}

}  // namespace whilst
