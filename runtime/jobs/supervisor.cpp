#include "runtime/jobs/logged_ends.hpp"
#include "runtime/jobs/supervisor_state.hpp"
#include "runtime/storage/working_folder.hpp"
#include "store/base/ids.hpp"

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <fmt/format.h>

#include <limits>
#include <set>

// Each operation takes the state by value, so that it outlives the handle safely.
namespace whilst {
namespace {

using followed_job = supervisor_state::job;

// Longer than a keeper takes to stop the most stubborn foreground command, whose claim looks the same.
constexpr duration recording_patience = std::chrono::seconds(10);

std::optional<job_record> find_job(const supervisor_state& self, const std::string& id) {
    auto known = self.registry.find(id);
    if (!known) return self.engine->store.load(id);
    // Only the record says that a service is ready, since the notice goes to its owner alone.
    if (known->spec.service && !known->end)
        try_to([&] { known->ready = self.engine->store.load(id).value_or(*known).ready; });
    return known;
}

/// The job if it is running, followed from now on. Otherwise null, and `ended` is its record.
awaitable<followed_job> look_up(supervisor_state& self, const std::string& id, job_record& ended) {
    co_await self.engine->recovery.prepare();
    followed_job job = self.registry.live(id);
    if (!job) {
        auto record = find_job(self, id);
        if (!record) throw error(errc::background_job_not_found, "there is no job " + id);
        ended = std::move(*record);
        if (ended.end) co_return nullptr;
        job = self.follow(ended, job_machine::relation::visited);
        if (!job) throw error(errc::background_closed, ended.handle + " was left running");
    }
    co_await job->until_located();
    if (!job->is_finished()) co_return job;
    ended = job->ended_record();
    co_return nullptr;
}

awaitable<followed_job> look_up_running(supervisor_state& self, const std::string& id) {
    job_record ended;
    followed_job job = co_await look_up(self, id, ended);
    if (job) co_return job;
    throw error(errc::background_job_state,
                fmt::format("{} has already ended: {}", ended.handle, to_string(ended.status())));
}

awaitable<void> until_all_located(supervisor_state& self) {
    for (const followed_job& job : self.registry.list(false)) {
        try {
            co_await job->until_located();
        } catch (const error&) {
            // Whoever submitted it is told that it did not start.
        }
    }
}

awaitable<void> stop_and_await(supervisor_state& self, supervisor_state::command command) {
    command->stop(canceller::user);
    co_await command->until_finished();
    if (const followed_job promoted = self.registry.live(command->record().id())) {
        promoted->cancel(canceller::user);
        co_await promoted->until_stopped();
    }
}

}  // namespace

// The workspace is searched, since the subagent's log may be damaged or, after a kill, lack its latest job.
awaitable<void> cancel_jobs_under(supervisor_state& self, std::span<const job_record> jobs, canceller who) {
    const auto report = [&self](const error& failure) {
        self.engine->recovery.report(fmt::format("a job of an ended subagent may still run: {}", failure.what()));
    };
    std::set<std::string> subagents;
    // Latest first, so that no job starts because another has gone.
    std::vector<std::string> later;
    try {
        std::uint64_t earliest = std::numeric_limits<std::uint64_t>::max();
        for (const job_record& job : jobs) {
            if (!is_conversation_stored(self.engine->options.storage, job.id())) continue;
            subagents.insert(job.id());
            earliest = std::min(earliest, store::parse_handle(job.handle).value_or(0));
        }
        if (!subagents.empty()) later = co_await self.engine->scope.conversation_jobs_after(earliest);
    } catch (const error& failure) {
        report(failure);
    }
    pacer pace;
    for (const std::string& id : later) {
        if (pace.due()) co_await pace.rest();
        try {
            job_record found = find_job(self, id).value_or(job_record{});
            if (found.end || !subagents.contains(found.spec.conversation_id)) continue;
            const followed_job job = co_await look_up(self, id, found);
            if (job) job->cancel(who);
            if (job) co_await job->until_stopped();
        } catch (const error& failure) {
            report(failure);
        }
    }
}

awaitable<void> execution::type(std::string /*text*/) {
    throw error(errc::background_job_state, "this kind of job takes no input");
}

supervisor::supervisor(state shared) : executor_(shared->engine->executor), state_(std::move(shared)) {}

const storage& supervisor::storage() const {
    return state_->folder()->current();
}

clock& supervisor::clock() const {
    return *state_->engine->options.clock;
}

processes supervisor::processes() const {
    return {executor_, state_->engine->keepers, state_->folder()};
}

awaitable<job_record> supervisor::submit(state self, job_spec spec) {
    std::string name = spec.name;
    std::exception_ptr refusal;
    followed_job job;
    try {
        job = self->start_job(std::move(spec));
        co_await job->until_located();
        job_record started = job->record();
        started.end.reset();
        co_return started;
    } catch (const error&) {
        refusal = std::current_exception();
    }
    // A job that got as far as a handle has taken the name from its predecessor already.
    if (!job || job->record().handle.empty()) co_await clear_name(self, std::move(name));
    std::rethrow_exception(refusal);
}

awaitable<void> supervisor::clear_name(state self, std::string name) {
    try {
        if (is_job_name(name)) co_await self->engine->scope.clear_name(name);
    } catch (const error& failure) {
        self->engine->recovery.report(fmt::format("{} may still mean an earlier job: {}", name, failure.what()));
    }
}

awaitable<job_record> supervisor::find_current(state self, std::string reference) {
    job_engine& engine = *self->engine;
    std::string id = reference = checked_job_reference(reference);
    co_await yield();
    co_await engine.recovery.prepare();
    if (store::parse_handle(reference)) {
        id = co_await engine.scope.find_handle(reference);
    } else if (is_job_name(reference)) {
        if (&self->scope() == &engine.scope) co_await engine.scope.refresh();
        id = self->scope().resolve(reference);
    }
    auto job = co_await engine.recovery.load_current(std::move(id));
    if (!job) throw error(errc::background_job_not_found, "this workspace has no job " + reference);
    co_return std::move(*job);
}

awaitable<std::vector<std::string>> supervisor::list(state self) {
    co_await self->engine->recovery.prepare();
    co_return co_await self->engine->scope.all_ids();
}

awaitable<job_record> supervisor::run(state self, job_spec spec, foreground_options how) {
    const auto command = self->start_command(std::move(spec), how);
    co_await on_failure(command->until_finished(), stop_and_await(*self, command));
    co_return command->outcome();
}

awaitable<job_record> supervisor::wait(state self, std::string id) {
    job_record ended;
    const followed_job job = co_await look_up(*self, id, ended);
    if (!job) co_return ended;
    co_await job->until_finished();
    co_return job->ended_record();
}

awaitable<job_record> supervisor::cancel(state self, std::string id, canceller who) {
    const followed_job job = co_await look_up_running(*self, id);
    job->cancel(who);
    co_await job->until_stopped();
    if (job->record().end) co_await cancel_jobs_under(*self, std::span(&job->record(), 1), who);
    if (job->record().end) co_return job->record();
    throw error(errc::background_job_state,
                job->record().handle + " is run by a process that cannot be reached from here");
}

awaitable<void> supervisor::cancel_all(state self) {
    const auto jobs = self->registry.list_latest_first(false);
    for (const followed_job& job : jobs) job->cancel(canceller::user);
    std::vector<job_record> stopped;
    for (const followed_job& job : jobs) {
        co_await job->until_stopped();
        stopped.push_back(job->record());
    }
    co_await cancel_jobs_under(*self, stopped, canceller::user);
}

awaitable<output_slice> supervisor::read(state self, std::string id, std::optional<std::uint64_t> offset,
                                         std::size_t limit) {
    job_record ended;
    const followed_job job = co_await look_up(*self, id, ended);
    if (job) {
        try {
            if (const auto work = job->work()) co_return co_await work->read(offset, limit);
            co_return output_slice{{}, offset.value_or(0), offset.value_or(0)};
        } catch (const error& failure) {
            if (failure.code() != errc::background_job_state) throw;
        }
        co_await job->until_stopped();
        ended = job->ended_record();
    }
    const std::uint64_t total = ended.end->output_bytes;
    co_return self->engine->store.read_output(ended, offset, limit).value_or(output_slice{{}, total, total, true});
}

awaitable<output_slice> supervisor::read_foreground(state self, std::string conversation_id, std::string call_id,
                                                    std::size_t limit) {
    std::shared_ptr<durable_execution> work;
    for (const state& guest : self->engine->guests()) {
        if (!work) work = guest->foreground_work(conversation_id, call_id);
    }
    try {
        if (work) co_return co_await work->read(std::nullopt, limit);
    } catch (const error& failure) {
        if (failure.code() != errc::background_job_state) throw;
    }
    co_return output_slice{};
}

awaitable<void> supervisor::type(state self, std::string id, std::string text) {
    const followed_job job = co_await look_up_running(*self, id);
    const auto work = job->work();
    if (!job->record().spec.bash.interactive || !work) {
        throw error(errc::background_job_state,
                    job->record().handle + " takes no input: it was not started as interactive");
    }
    co_await work->type(std::move(text));
}

awaitable<void> supervisor::close(state self, close_mode mode) {
    co_await ignore_cancellation();
    co_await self->close(mode);
}

awaitable<void> supervisor::adopt(state self, std::vector<job_record> known) {
    co_await self->engine->recovery.prepare();
    pacer pace;
    for (job_record& job : known) {
        if (!self->registry.is_ours(job.id())) self->follow(std::move(job), job_machine::relation::adopted);
        if (pace.due()) co_await pace.rest();
    }
    co_await until_all_located(*self);
}

awaitable<std::optional<job_record>> supervisor::recover(state self, std::string id) {
    co_await self->engine->recovery.prepare_for(id);
    co_await until_all_located(*self);
    for (duration waited{}; waited < recording_patience; waited += duration(2)) {
        // In this order: a keeper that lets go between the two has written its record, or never will.
        const bool claimed = self->engine->store.is_claimed(id);
        if (auto record = find_job(*self, id); record || !claimed) co_return record;
        co_await self->engine->options.clock->sleep(duration(2));
    }
    throw error(errc::storage_error,
                "a keeper holds " + self->engine->store.log_path(id).native() + ", and seems to be stuck");
}

const std::string& supervisor::conversation_id() const {
    return state_->conversation_id();
}

bool supervisor::promote() {
    return state_->promote();
}

std::optional<job_record> supervisor::find(const std::string& id) const {
    return find_job(*state_, id);
}

job_record supervisor::resolve(std::string_view reference) const {
    const std::string id = state_->scope().resolve(reference);
    std::optional<job_record> job;
    try {
        job = find(id);
    } catch (const error& failure) {
        throw error(errc::background_storage_error, failure.what());
    }
    if (!job) throw error(errc::background_job_not_found, fmt::format("there is no record of {}", reference));
    return std::move(*job);
}

job_page supervisor::latest(std::size_t most) const {
    return state_->scope().latest(most);
}

job_placement supervisor::placement_of(const job_record& job) const {
    const durable_executor* runner = state_->engine->executors.of_type(job.executor);
    return runner == nullptr ? job_placement{} : runner->placement_of(job);
}

bool supervisor::is_idle() const {
    return std::ranges::all_of(state_->engine->guests(), &supervisor_state::is_idle);
}

std::string supervisor::same_as(const job_record& job) const {
    return state_->registry.same_as(job);
}

std::vector<std::string> supervisor::leftovers() const {
    return state_->leftovers();
}

std::vector<job_record> supervisor::running() const {
    std::vector<job_record> jobs;
    for (const followed_job& job : state_->registry.list(false)) {
        if (!job->record().handle.empty()) jobs.push_back(job->record());
    }
    std::ranges::sort(jobs, {}, [](const job_record& job) { return store::parse_handle(job.handle); });
    return jobs;
}

}  // namespace whilst
