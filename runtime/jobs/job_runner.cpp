#include "runtime/jobs/job_runner.hpp"

#include <whilst/error.hpp>

namespace whilst {

std::exception_ptr as_start_failure() {
    try {
        throw;
    } catch (const error& failure) {
        const auto& code = failure.code();
        const bool is_storage = code == errc::storage_error || code == errc::damaged_file || code == errc::newer_format;
        return is_storage ? std::make_exception_ptr(error(errc::background_storage_error, failure.what()))
                          : std::current_exception();
    } catch (const std::exception& failure) {
        return std::make_exception_ptr(error(errc::background_execution_error, failure.what()));
    }
}

job_runner::job_runner(job_engine& engine, job_record job, job_machine::relation ours, owner& supervisor)
    : record_(std::move(job)),
      machine_(ours, record_.spec.service),
      owner_(supervisor),
      recovery_(engine.recovery),
      clock_(*engine.options.clock),
      changed_(engine.executor) {}

void job_runner::take_over(std::shared_ptr<durable_execution> work) {
    work_ = std::move(work);
    machine_.on(event::started);
    owner_.on_started(record_);
}

awaitable<std::shared_ptr<durable_execution>> job_runner::run() {
    using action = job_machine::action;
    while (machine_.current() != action::publish && machine_.current() != action::abandon) {
        changed_.notify_all();
        const event happened = co_await perform(machine_.current());
        const bool was_overdue = machine_.is_overdue();
        machine_.on(happened);
        if (was_overdue && !machine_.is_overdue()) owner_.on_notice(*this, {job_notice::kind::reached});
        if (happened == event::started) owner_.on_started(record_);
    }
    is_finished_ = true;
    changed_.notify_all();
    owner_.on_finished(*this);
    // What somebody else's job has left running is not ours to stop.
    if (!is_ours()) work_.reset();
    co_return std::exchange(work_, nullptr);
}

awaitable<job_machine::event> job_runner::perform(job_machine::action step) {
    switch (step) {
        case job_machine::action::start: return start();
        case job_machine::action::probe: return probe();
        case job_machine::action::attach: return attach();
        case job_machine::action::wait: return wait();
        case job_machine::action::record_gone: return record_gone();
        default: return back_off();
    }
}

awaitable<job_machine::event> job_runner::start() {
    try {
        work_ = co_await owner_.launch(record_);
        record_.queued = work_->is_queued();
        co_return event::started;
    } catch (const std::exception&) {
        start_failure_ = as_start_failure();
        co_return event::start_failed;
    }
}

awaitable<job_machine::event> job_runner::probe() {
    probe_result result = co_await recovery_.probe(record_);
    if (result.record) record_ = std::move(*result.record);
    hidden_because_ = std::move(result.reason);
    switch (result.found) {
        case probe_result::state::running: co_return event::found_running;
        case probe_result::state::ended: co_return event::found_ended;
        case probe_result::state::gone: co_return event::found_gone;
        case probe_result::state::unreachable: co_return event::found_unreachable;
        case probe_result::state::foreign: break;
    }
    owner_.on_notice(*this, {job_notice::kind::left_alone, hidden_because_});
    co_return event::found_foreign;
}

awaitable<job_machine::event> job_runner::attach() {
    try {
        work_ = co_await owner_.attach(record_, is_ours());
        if (work_) record_.queued = work_->is_queued();
        co_return work_ ? event::attached : event::not_attached;
    } catch (const std::exception& failure) {
        recovery_.report(record_.handle + " cannot be reached: " + failure.what());
        co_return event::attach_failed;
    }
}

awaitable<job_machine::event> job_runner::wait() {
    give_orders();
    notice_handler tell = std::bind_front(&job_runner::hear, this);
    const duration since = clock_.now();
    try {
        record_.end = co_await work_->wait(std::move(tell));
    } catch (const std::exception&) {
        work_.reset();
        machine_.on_contact_for(clock_.now() - since);
        co_return event::contact_lost;
    }
    job_end& end = *record_.end;
    if (record_.queued) record_.started_at = end.ended_at;
    if (end.status == job_status::cancelled && !end.cancelled_by) end.cancelled_by = machine_.cancelled_by();
    co_return event::ended;
}

void job_runner::hear(const job_notice& notice) {
    if (notice.what == job_notice::kind::resumable) {
        record_.spec.kind = notice.text;
        record_.spec.arguments = notice.arguments;
        return;
    }
    if (notice.what == job_notice::kind::started) {
        record_.started_at = notice.at;
        if (!std::exchange(record_.queued, false)) return;
    }
    owner_.on_notice(*this, notice);
}

awaitable<job_machine::event> job_runner::back_off() {
    if (machine_.is_overdue()) owner_.on_notice(*this, {job_notice::kind::unreachable, hidden_because_});
    co_await clock_.sleep(machine_.delay());
    co_return event::slept;
}

awaitable<job_machine::event> job_runner::record_gone() {
    // Our own job's end cannot be in a conversation yet.
    record_ = co_await recovery_.record_gone(record_, !is_ours());
    co_return record_.end ? event::ended : event::found_unreachable;
}

void job_runner::cancel(canceller who) {
    machine_.cancel(who);
    give_orders();
}

void job_runner::close(close_mode mode) {
    machine_.close(mode);
    give_orders();
}

void job_runner::give_orders() {
    using order = job_machine::order;
    for (order next{}; (next = machine_.take_order()) != order::none;) {
        if (next == order::stop) {
            work_->stop(machine_.cancelled_by().value());
        } else if (!work_->release(next == order::release_all)) {
            machine_.on_release_refused();
        }
    }
}

awaitable<void> job_runner::until_located() {
    while (!machine_.is_located()) co_await changed_.wait();
    if (start_failure_) std::rethrow_exception(start_failure_);
}

const job_record& job_runner::ended_record() const {
    if (start_failure_) std::rethrow_exception(start_failure_);
    if (record_.end) return record_;
    const std::string reason = hidden_because_.empty() ? "" : ": " + hidden_because_;
    throw error(errc::background_closed, record_.handle + " was left running" + reason);
}

}  // namespace whilst
