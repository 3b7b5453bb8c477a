#include "jobs/supervisor_impl.hpp"

#include <whilst/error.hpp>
#include <whilst/process_executor.hpp>
#include <whilst/store/ids.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

supervisor_options completed_options(const asio::any_io_executor& executor, supervisor_options options) {
    options.storage = options.storage.resolved();
    if (!options.executor) {
        options.executor = make_process_executor(executor, options.storage, {}, options.secrets);
    }
    return options;
}

[[noreturn]] void throw_already_ended(const job_record& job) {
    throw error(errc::background_job_state,
                fmt::format("{} has already ended: {}", job.handle, to_string(job.status())));
}

}  // namespace

supervisor::impl::impl(const asio::any_io_executor& executor, supervisor_options options)
    : executor_(executor),
      options_(completed_options(executor, std::move(options))),
      store_(options_.storage.files, options_.storage.workspace, options_.storage.state_folder()),
      handles_(options_.storage.files, options_.storage.state_folder(), store_,
               [this](std::string_view problem) { report(problem); }),
      tasks_(executor),
      close_changed_(executor) {}

bool supervisor::impl::has_room() const {
    return options_.limits.max_jobs == 0 || slots_taken_ < options_.limits.max_jobs;
}

std::optional<duration> supervisor::impl::job_timeout(const job_spec& spec) const {
    return spec.timeout || spec.service ? spec.timeout : options_.limits.job_timeout;
}

supervisor::impl::entry supervisor::impl::admit(job_spec spec, bool as_job) {
    if (closing_) throw error(errc::background_closed, "the runtime is shutting down, so nothing can start");
    if (as_job && !has_room()) {
        throw error(errc::background_capacity,
                    fmt::format("{} jobs are running, which is the limit. Wait for one to end, "
                                "or cancel one.",
                                slots_taken_));
    }
    if (spec.id.empty()) spec.id = store::random_uuid();
    if (!store::is_uuid(spec.id) || entries_.contains(spec.id)) {
        throw error(errc::invalid_arguments, "a job's id must be a new UUID");
    }
    auto job = track({.spec = std::move(spec), .started_at = unix_time()}, job_entry::relation::started);
    job->holds_slot = as_job;
    slots_taken_ += as_job ? 1 : 0;
    return job;
}

supervisor::impl::entry supervisor::impl::track(job_record record, job_entry::relation ours) {
    auto job = std::make_shared<job_entry>(executor_, std::move(record), ours);
    entries_[job->record.id()] = job;
    return job;
}

awaitable<job_record> supervisor::impl::submit(job_spec spec) {
    spec.timeout = job_timeout(spec);
    const entry job = admit(std::move(spec), true);
    tasks_.spawn(supervise(shared_from_this(), job));
    co_await job->until_started();
    co_return job_record{job->record.spec, job->record.handle, job->record.started_at};
}

void supervisor::impl::adopt(job_record known) {
    if (closing_ || entries_.contains(known.id())) return;
    const entry job = track(std::move(known), job_entry::relation::adopted);
    job->holds_slot = true;
    ++slots_taken_;
    tasks_.spawn(supervise(shared_from_this(), job));
}

std::optional<job_record> supervisor::impl::find(const std::string& id) const {
    if (const auto live = entries_.find(id); live != entries_.end() && live->second->is_job()) {
        return live->second->record;
    }
    if (const auto ended = std::ranges::find(recent_, id, &job_record::id); ended != recent_.end()) return *ended;
    return store_.load(id);
}

supervisor::impl::entry supervisor::impl::look_up(const std::string& id) {
    if (const auto live = entries_.find(id); live != entries_.end()) return live->second;
    auto record = find(id);
    if (!record) throw error(errc::background_job_not_found, "there is no job " + id);
    if (record->end || closing_) {
        auto job = std::make_shared<job_entry>(executor_, std::move(*record), job_entry::relation::visited);
        job->starting = false;
        job->finished = true;
        return job;
    }
    entry job = track(std::move(*record), job_entry::relation::visited);
    tasks_.spawn(supervise(shared_from_this(), job));
    return job;
}

awaitable<job_record> supervisor::impl::wait(std::string id) {
    const entry job = look_up(id);
    co_await job->until_finished();
    co_return job->ended_record();
}

awaitable<job_record> supervisor::impl::cancel(std::string id) {
    const entry job = look_up(id);
    co_await job->until_started();
    if (job->record.end) throw_already_ended(job->record);
    if (!job->work && !job->finished) {
        throw error(errc::background_job_state,
                    job->record.handle + " is run by a process that cannot be reached from here");
    }
    job->request_stop();
    co_await job->until_finished();
    co_return job->ended_record();
}

awaitable<output_slice> supervisor::impl::read(std::string id, std::optional<std::uint64_t> offset, std::size_t limit) {
    const entry job = look_up(id);
    co_await job->until_started();
    if (!job->finished) {
        const auto work = job->work;
        if (!work) co_return output_slice{{}, offset.value_or(0), offset.value_or(0)};
        try {
            co_return co_await work->read(offset, limit);
        } catch (const error& failure) {
            if (failure.code() != errc::background_job_state) throw;
        }
        co_await job->until_finished();
    }
    co_return store_.read_output(job->ended_record(), offset, limit);
}

awaitable<void> supervisor::impl::type(std::string id, std::string text) {
    const entry job = look_up(id);
    co_await job->until_started();
    if (job->record.end) throw_already_ended(job->record);
    const auto work = job->work;
    if (!job->record.spec.interactive || !work) {
        throw error(errc::background_job_state,
                    job->record.handle + " takes no input: it was not started as interactive");
    }
    co_await work->type(std::move(text));
}

std::vector<supervisor::impl::entry> supervisor::impl::entries() const {
    std::vector<entry> all;
    all.reserve(entries_.size());
    for (const auto& [id, job] : entries_) all.push_back(job);
    return all;
}

std::vector<job_record> supervisor::impl::running() const {
    std::vector<job_record> jobs;
    for (const auto& [id, job] : entries_) {
        if (job->is_job() && job->ours != job_entry::relation::visited) jobs.push_back(job->record);
    }
    std::ranges::sort(jobs, {}, [](const job_record& job) { return store::parse_handle(job.handle); });
    return jobs;
}

void supervisor::impl::forget(const std::string& id) {
    options_.executor->forget(id);
    try {
        store_.retire_spare(id);
    } catch (const error& failure) {
        report(failure.what());
    }
}

void supervisor::impl::mute() {
    options_.on_start = options_.on_end = nullptr;
    options_.on_notice = nullptr;
    options_.on_problem = nullptr;
}

awaitable<void> supervisor::impl::settle() {
    for (const entry& job : entries()) {
        while (job->starting || job->promoting) co_await job->changed.wait();
    }
}

awaitable<void> supervisor::impl::cancel_all() {
    co_await settle();
    auto jobs = entries();
    std::erase_if(jobs, [](const entry& job) { return job->ours == job_entry::relation::visited || !job->work; });
    for (const entry& job : jobs) job->request_stop();
    for (const entry& job : jobs) co_await job->until_finished();
}

awaitable<std::optional<job_record>> supervisor::impl::recover(std::string id) {
    co_await settle();
    // A keeper that is reached writes its record again if that has been deleted.
    const job_record sought{.spec = {.id = id}};
    if (!entries_.contains(id)) co_await options_.executor->attach(sought, false);
    for (;;) {
        // In this order: a keeper that lets go between the two has written its record, or never will.
        const bool claimed = store_.is_claimed(id);
        if (auto record = find(id); record || !claimed) co_return record;
        co_await options_.clock->sleep(duration(2));
    }
}

awaitable<void> supervisor::impl::close(close_mode mode) {
    if (closing_) {
        while (!closed_) co_await close_changed_.wait();
        co_return;
    }
    closing_ = mode;
    for (const entry& job : entries()) job->changed.notify_all();
    for (const entry& job : lingering_) job->changed.notify_all();
    try {
        co_await tasks_.join();
    } catch (const std::exception& failure) {
        report(failure.what());
    }
    try {
        co_await options_.executor->close();
    } catch (const std::exception& failure) {
        report(failure.what());
    }
    closed_ = true;
    close_changed_.notify_all();
}

}  // namespace whilst
