#include "runtime/jobs/supervisor_state.hpp"

#include "runtime/storage/working_folder.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

std::string left_running_by(const job_record& job) {
    return job.end ? job.end->left_running : "";
}

}  // namespace

std::shared_ptr<supervisor_state> supervisor_state::make_guest(const std::shared_ptr<job_engine>& engine,
                                                               guest_options given) {
    auto made = std::make_shared<supervisor_state>(engine, std::move(given));
    engine->add_guest(made);
    return made;
}

std::shared_ptr<supervisor_state> supervisor_state::make_owner(const std::shared_ptr<job_engine>& engine) {
    auto made = make_guest(engine, {engine->root});
    made->owns_engine_ = true;
    made->listener = {engine->options.on_start, engine->options.on_end, engine->options.on_notice};
    return made;
}

supervisor_state::supervisor_state(std::shared_ptr<job_engine> shared, guest_options given)
    : engine(std::move(shared)),
      guest_(std::move(given)),
      scheduler_(*engine),
      tasks_(engine->executor),
      closing_(engine->is_closing() ? std::optional(close_mode::cancel) : std::nullopt),
      one_close_(engine->executor, 1) {}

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
    const std::filesystem::path& here = guest_.folder->current().workspace;
    spec.folder = spec.folder.empty() ? here : existing_folder(here / spec.folder, "the job's folder");
    if (!spec.work && listener.work_for) spec.work = listener.work_for(spec);
    const durable_executor& runner = engine->executors.for_spec(spec);
    spec.bash.is_confined = spec.bash.sandbox != nullptr;
    if (spec.bash.is_confined && !runner.can_confine())
        throw error(errc::sandbox_unavailable, "the executor has no sandbox");
    job_record record{.spec = std::move(spec), .started_at = unix_time(), .limits = scheduler_.limits()};
    record.executor = runner.type();
    record.lives_by_claim = runner.holds_claims();
    record.log_path = engine->store.log_path(record.id());
    return record;
}

supervisor_state::job supervisor_state::track(job_record record, job_machine::relation ours) {
    job_runner::owner& self = *this;
    auto one = std::make_shared<job_runner>(*engine, std::move(record), ours, self);
    registry.add(one);
    return one;
}

supervisor_state::job supervisor_state::start_job(job_spec spec) {
    spec.timeout = scheduler_.deadline_of(spec);
    job_record record = new_record(std::move(spec));
    const durable_executor& runner = engine->executors.for_spec(record.spec);
    if (!runner.has_queue() && !record.spec.after.empty())
        throw error(errc::invalid_arguments, "this executor's jobs cannot wait for others");
    if (!runner.takes_slots()) require_room_elsewhere();
    return follow(std::move(record), job_machine::relation::started);
}

// Jobs that run elsewhere take no slot here, so only this bounds them.
void supervisor_state::require_room_elsewhere() const {
    const queue_limits limits = scheduler_.limits();
    const auto is_elsewhere = [this](const job& one) {
        const durable_executor* runner = engine->executors.of_type(one->record().executor);
        return runner != nullptr && !runner->takes_slots();
    };
    const auto count = static_cast<std::size_t>(std::ranges::count_if(registry.list(false), is_elsewhere));
    if (limits.max_jobs > 0 && count >= limits.max_jobs + limits.max_queued)
        throw error(errc::background_capacity, "the queue is full. Wait for a job to end, or cancel one.");
}

supervisor_state::job supervisor_state::follow(job_record known, job_machine::relation ours) {
    if (closing_) return nullptr;
    known.log_path = engine->store.log_path(known.id());
    if (ours == job_machine::relation::adopted) scheduler_.hold_slot(known);
    job one = track(std::move(known), ours);
    tasks_.spawn(run_job(shared_from_this(), one));
    return one;
}

supervisor_state::command supervisor_state::start_command(job_spec spec, foreground_options how) {
    command one = commands_.emplace_back(
        std::make_shared<foreground_command>(*engine, new_record(std::move(spec)), how, scheduler_));
    tasks_.spawn(run_command(shared_from_this(), one));
    return one;
}

awaitable<void> supervisor_state::run_job(std::shared_ptr<supervisor_state> self, job one) {
    work ended = co_await one->run();
    std::string left_running = left_running_by(one->record());
    one.reset();
    co_await linger(std::move(self), std::move(ended), std::move(left_running));
}

awaitable<void> supervisor_state::run_command(std::shared_ptr<supervisor_state> self, command one) {
    work started = co_await one->run(self->engine->executors.for_spec(one->record().spec));
    self->commands_.remove(one);
    one->finish();
    std::string left_running = left_running_by(one->record());
    if (one->record().handle.empty()) co_return co_await linger(self, std::move(started), std::move(left_running));
    job promoted = self->track(one->record(), job_machine::relation::started);
    if (const auto who = one->stopped_by()) promoted->cancel(*who);
    if (self->closing_) promoted->close(*self->closing_);
    promoted->take_over(std::move(started));
    co_await run_job(self, std::move(promoted));
}

awaitable<void> supervisor_state::linger(std::shared_ptr<supervisor_state> self, work ended, std::string left_running) {
    if (!ended) co_return;
    if (const auto& parent = self->guest_.parent; parent && !parent->closing_)
        co_return parent->tasks_.spawn(linger(parent, std::move(ended), std::move(left_running)));
    const auto position = self->lingering_.emplace(self->lingering_.end(), ended, std::move(left_running));
    if (self->closing_) self->close_leftovers(*ended);
    try {
        co_await ended->wait_for_leftovers();
    } catch (const std::exception& failure) {
        self->engine->recovery.report(failure.what());
    }
    self->lingering_.erase(position);
}

void supervisor_state::close_leftovers(durable_execution& ended) const {
    if (closing_ != close_mode::detach || !ended.release(true)) ended.stop(canceller::shutdown);
}

awaitable<std::unique_ptr<durable_execution>> supervisor_state::launch(job_record& record) {
    auto order = scheduler_.join_launch_order();
    const store::descriptor announcement = workspace_scope::announce(record);
    // Only a guess that the job may have to wait. Its executor finds out.
    const std::size_t most = record.limits.max_jobs;
    record.queued = !record.spec.after.empty() || (most > 0 && registry.size() > most);
    try {
        co_await engine->recovery.prepare();
        co_await scheduler_.enrol(record);
        // The jobs before it must have their slots, their places in line and their records first.
        if (record.queued) co_await order.wait();
        scheduler_.check_dependencies(record.spec);
        durable_executor& runner = engine->executors.for_spec(record.spec);
        record.queued = record.queued && runner.has_queue();
        auto started = co_await runner.launch(record);
        record.spec.work.reset();
        co_return started;
    } catch (const std::exception&) {
        scheduler_.withdraw(record);
        throw;
    }
}

awaitable<std::unique_ptr<durable_execution>> supervisor_state::attach(job_record record, bool as_owner) {
    if (as_owner && listener.work_for) record.spec.work = listener.work_for(record.spec);
    record.limits = scheduler_.limits();
    co_return co_await engine->executors.of_type(record.executor)->attach(record, as_owner);
}

void supervisor_state::on_started(const job_record& record) {
    if (listener.on_start) listener.on_start(record);
}

void supervisor_state::on_notice(const job_runner& one, const job_notice& notice) {
    if (one.is_ours() && listener.on_notice) listener.on_notice(one.record(), notice);
}

void supervisor_state::on_finished(const job_runner& one) {
    registry.remove(one);
    if (!one.is_ours()) return;
    const job_record& record = one.record();
    scheduler_.free_slot(record.id());
    if (!record.end) return;
    if (const std::string& problem = record.end->storage_problem; !problem.empty())
        engine->recovery.report(fmt::format("the end of {} is not stored: {}", record.handle, problem));
    if (listener.on_end) listener.on_end(record);
}

std::vector<std::string> supervisor_state::leftovers() const {
    std::vector<std::string> names;
    for (const auto& one : lingering_) {
        if (!one.second.empty()) names.push_back(one.second);
    }
    return names;
}

bool supervisor_state::promote() {
    return std::ranges::count_if(commands_, &foreground_command::request_promotion) > 0;
}

std::shared_ptr<durable_execution> supervisor_state::foreground_work(std::string_view conversation_id,
                                                                     std::string_view call_id) const {
    for (const command& one : commands_) {
        const job_spec& spec = one->record().spec;
        if (spec.conversation_id == conversation_id && spec.source_tool_call_id == call_id) return one->work();
    }
    return nullptr;
}

void supervisor_state::begin_closing(close_mode mode) {
    if (closing_) return;
    closing_ = mode;
    for (const command& one : commands_) one->stop(canceller::shutdown);
    for (const job& one : registry.list_latest_first(true)) one->close(mode);
    for (const auto& one : lingering_) close_leftovers(*one.first);
    // Only now, so that a subagent's job is paused or cancelled before its own work is stopped under it.
    for (const auto& other : engine->guests()) {
        if (other->guest_.parent.get() == this) other->begin_closing(mode);
    }
}

awaitable<void> supervisor_state::join() {
    try {
        co_await tasks_.join();
    } catch (const std::exception& failure) {
        engine->recovery.report(failure.what());
    }
}

awaitable<void> supervisor_state::close(close_mode mode) {
    begin_closing(mode);
    auto permit = one_close_.request();
    co_await permit.wait();
    if (owns_engine_ && !engine->is_closing()) co_await engine->close(mode);
    co_await join();
}

}  // namespace whilst
