#include "runtime/jobs/supervisor_state.hpp"

#include "store/base/ids.hpp"
#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

std::string left_running_by(const job_record& job) {
    return job.end ? job.end->left_running : "";
}

}  // namespace

supervisor_state::supervisor_state(const asio::any_io_executor& executor, supervisor_options given)
    : options(with_resolved_storage(std::move(given))),
      store(options.storage.jobs(options.secrets)),
      executors(executor, options),
      recovery(executor, options, executors),
      executor_(executor),
      scheduler_(options, std::bind_front(&recovery::report, &recovery),
                 std::bind_front(&supervisor_state::count_queued, this)),
      tasks_(executor),
      closed_(executor) {}

job_record supervisor_state::new_record(job_spec spec) const {
    if (closing_) throw error(errc::background_closed, "the runtime is shutting down, so nothing can start");
    if (spec.id.empty()) spec.id = store::random_uuid();
    if (!store::is_uuid(spec.id) || registry.live(spec.id)) {
        throw error(errc::invalid_arguments, "a job's id must be a new UUID");
    }
    if (!spec.name.empty() && !is_job_name(spec.name)) {
        throw error(errc::invalid_arguments,
                    fmt::format("\"{:.100}\" cannot name a job: use up to 64 letters, digits, - and _, "
                                "unlike a handle or a UUID",
                                text::valid_utf8(spec.name)));
    }
    spec.bash.is_confined = spec.bash.sandbox != nullptr;
    if (spec.bash.is_confined && !executors.for_spec(spec).can_confine()) {
        throw error(errc::sandbox_unavailable, "the command was not run, since its executor cannot confine it");
    }
    job_record record{.spec = std::move(spec), .started_at = unix_time(), .limits = scheduler_.limits()};
    record.executor = executors.for_spec(record.spec).type();
    record.log_path = store.log_path(record.id());
    return record;
}

supervisor_state::job supervisor_state::track(job_record record, job_machine::relation ours) {
    job_runner::owner& self = *this;
    auto one = std::make_shared<job_runner>(executor_, std::move(record), ours, self, recovery, *options.clock);
    registry.add(one);
    return one;
}

supervisor_state::job supervisor_state::start_job(job_spec spec) {
    spec.timeout = scheduler_.deadline_of(spec);
    job_record record = new_record(std::move(spec));
    if (!executors.for_spec(record.spec).has_queue()) {
        if (!record.spec.after.empty())
            throw error(errc::invalid_arguments, "this executor's jobs cannot wait for others");
        scheduler_.require_room();
    }
    const job_limits& limits = options.limits;
    if (!executors.for_spec(record.spec).takes_slots() && limits.max_jobs > 0 &&
        count_queued() >= limits.max_jobs + limits.max_queued)
        throw error(errc::background_capacity, "the queue is full. Wait for a job to end, or cancel one.");
    return follow(std::move(record), job_machine::relation::started);
}

supervisor_state::job supervisor_state::follow(job_record known, job_machine::relation ours) {
    if (closing_) return nullptr;
    known.log_path = store.log_path(known.id());
    job one = track(std::move(known), ours);
    if (one->is_ours()) scheduler_.take_slot();
    tasks_.spawn(run_job(shared_from_this(), one));
    return one;
}

supervisor_state::command supervisor_state::start_command(job_spec spec, foreground_options how) {
    command one = commands_.emplace_back(std::make_shared<foreground_command>(
        executor_, new_record(std::move(spec)), how, scheduler_, recovery, *options.clock));
    tasks_.spawn(run_command(shared_from_this(), one));
    return one;
}

awaitable<void> supervisor_state::run_job(std::shared_ptr<supervisor_state> self, job one) {
    work ended = co_await one->run();
    std::string left_running = left_running_by(one->record());
    one.reset();
    co_await self->linger(std::move(ended), std::move(left_running));
}

awaitable<void> supervisor_state::run_command(std::shared_ptr<supervisor_state> self, command one) {
    work started = co_await one->run(self->executors.for_spec(one->record().spec));
    self->commands_.remove(one);
    one->finish();
    std::string left_running = left_running_by(one->record());
    // What a filter has detached is the user's own, such as a hook's notifier, and may finish.
    if (one->record().spec.bash.input && !left_running.empty() && started->release(true)) co_return;
    if (one->record().handle.empty()) co_return co_await self->linger(std::move(started), std::move(left_running));
    job promoted = self->track(one->record(), job_machine::relation::started);
    if (const auto who = one->stopped_by()) promoted->cancel(*who);
    if (self->closing_) promoted->close(*self->closing_);
    promoted->take_over(std::move(started));
    co_await run_job(self, std::move(promoted));
}

awaitable<void> supervisor_state::linger(work ended, std::string left_running) {
    if (!ended) co_return;
    const auto place = lingering_.emplace(lingering_.end(), ended, std::move(left_running));
    if (closing_) close_leftovers(*ended);
    try {
        co_await ended->wait_for_leftovers();
    } catch (const std::exception& failure) {
        recovery.report(failure.what());
    }
    lingering_.erase(place);
}

void supervisor_state::close_leftovers(durable_execution& ended) const {
    if (closing_ != close_mode::detach || !ended.release(true)) ended.stop(canceller::shutdown);
}

awaitable<std::unique_ptr<durable_execution>> supervisor_state::launch(job_record& record) {
    scheduler::launch_order order(scheduler_, executor_);
    record.queued = !record.spec.after.empty() || scheduler_.is_over_limit();
    co_await recovery.prepare();
    record.handle = co_await scheduler_.next_handle();
    // Those before it must have their slots, their places in line and their records first.
    if (record.queued) co_await order.until_first();
    check_dependencies(record.spec);
    auto work = co_await executors.for_spec(record.spec).launch(record);
    record.spec.work.reset();
    co_return work;
}

void supervisor_state::check_dependencies(const job_spec& spec) const {
    constexpr std::size_t most_dependencies = 256;
    if (spec.after.size() > most_dependencies) {
        throw error(errc::invalid_arguments, fmt::format("a job can wait for at most {} others", most_dependencies));
    }
    for (const std::string& id : spec.after) {
        const auto earlier = id == spec.id ? std::nullopt : store.load(id);
        if (!earlier)
            throw error(errc::background_job_not_found,
                        "one of the jobs to wait for was not started, or its record has gone");
        const durable_executor* runner = executors.of_type(earlier->executor);
        if (earlier->spec.service && runner != nullptr && !runner->has_queue()) {
            throw error(errc::invalid_arguments,
                        earlier->handle + " is a service whose executor cannot say when it is ready");
        }
        if (earlier->spec.service && earlier->spec.bash.notify_on.empty()) {
            throw error(errc::invalid_arguments,
                        earlier->handle + " is a service with no notify_on, so nothing would say that it is ready");
        }
    }
}

std::size_t supervisor_state::count_queued() const {
    const auto is_queued = [this](const job& one) {
        const durable_executor* runner = executors.of_type(one->record().executor);
        return one->record().queued || (runner != nullptr && !runner->takes_slots());
    };
    return static_cast<std::size_t>(std::ranges::count_if(registry.list(false), is_queued));
}

void supervisor_state::on_started(const job_record& record) {
    if (options.on_start) options.on_start(record);
}

void supervisor_state::on_notice(const job_runner& one, const job_notice& notice) {
    if (one.is_ours() && options.on_notice) options.on_notice(one.record(), notice);
}

void supervisor_state::on_finished(const job_runner& one) {
    registry.remove(one);
    if (!one.is_ours()) return;
    scheduler_.free_slot();
    const job_record& record = one.record();
    if (!record.end) return;
    if (!record.end->storage_problem.empty()) {
        recovery.report(fmt::format("the end of {} is not stored: {}", record.handle, record.end->storage_problem));
    }
    if (options.on_end) options.on_end(record);
}

std::vector<std::string> supervisor_state::leftovers() const {
    std::vector<std::string> names;
    for (const auto& one : lingering_) {
        if (!one.second.empty()) names.push_back(one.second);
    }
    return names;
}

bool supervisor_state::promote() {
    return scheduler_.has_room() && std::ranges::any_of(commands_, &foreground_command::request_promotion);
}

awaitable<void> supervisor_state::close(close_mode mode) {
    if (closing_) {
        while (!is_closed_) co_await closed_.wait();
        co_return;
    }
    closing_ = mode;
    for (const command& one : commands_) one->stop(canceller::shutdown);
    for (const job& one : registry.list_latest_first(true)) one->close(mode);
    for (const auto& one : lingering_) close_leftovers(*one.first);
    const problem_handler report = std::bind_front(&recovery::report, &recovery);
    try {
        co_await tasks_.join();
    } catch (const std::exception& failure) {
        report(failure.what());
    }
    co_await executors.close(report);
    is_closed_ = true;
    closed_.notify_all();
}

}  // namespace whilst
