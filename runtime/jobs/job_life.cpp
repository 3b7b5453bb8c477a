#include "jobs/supervisor_impl.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr std::size_t recent_jobs_kept = 128;
constexpr duration counter_patience = std::chrono::seconds(10);
constexpr duration disk_patience = std::chrono::seconds(10);
constexpr duration longest_reconnect_delay = std::chrono::seconds(1);

job_end end_without_output(job_status status, std::string content = {}, std::string error_code = {}) {
    return {.status = status, .content = std::move(content), .error_code = std::move(error_code)};
}

bool outlives_close(const job_entry& job, close_mode mode) {
    if (job.ours == job_entry::relation::visited) return true;
    if (!job.is_job()) return false;
    if (mode == close_mode::detach) return true;
    return !job.record.spec.service && (mode == close_mode::keep_jobs || job.ours == job_entry::relation::adopted);
}

/// Gives the failure in flight one of the codes that a submission is documented to fail with.
std::exception_ptr as_start_failure() {
    try {
        throw;
    } catch (const error& failure) {
        const auto& code = failure.code();
        if (code == errc::storage_error || code == errc::damaged_file || code == errc::newer_format) {
            return std::make_exception_ptr(error(errc::background_storage_error, failure.what()));
        }
        if (code == "keeper_lost") return std::make_exception_ptr(error(errc::shell_start_failed, failure.what()));
        return std::current_exception();
    } catch (const std::exception& failure) {
        return std::make_exception_ptr(error(errc::background_execution_error, failure.what()));
    }
}

void mark_started(job_entry& job) {
    job.starting = false;
    job.changed.notify_all();
}

}  // namespace

awaitable<void> supervisor::impl::supervise(std::shared_ptr<impl> self, entry job) {
    if (job->ours == job_entry::relation::started) {
        try {
            co_await self->launch(*job);
        } catch (const std::exception&) {
            job->start_failure = as_start_failure();
            self->retire(*job);
            co_return;
        }
    }
    auto end = co_await self->follow(*job);
    while (job->promoting) co_await job->changed.wait();
    job->record.end = std::move(end);
    if (job->record.end) self->record_end(*job);
    self->retire(*job);
    co_await self->linger(job);
}

awaitable<void> supervisor::impl::launch(job_entry& job) {
    if (job.holds_slot) {
        co_await assign_handle(job.record);
        record_start(job, job.record);
    }
    try {
        job.work = co_await options_.executor->start(job.record);
    } catch (const std::exception& failure) {
        if (job.claim) store_.remove(job.record.id());
        // A keeper that was killed between writing the record and greeting us has made a job all the same.
        const auto* known = dynamic_cast<const error*>(&failure);
        if (known == nullptr || known->code() != "keeper_lost" || !store_.load(job.record.id())) throw;
    }
    if (job.is_job() && options_.on_start) options_.on_start(job.record);
    mark_started(job);
}

awaitable<void> supervisor::impl::assign_handle(job_record& record) {
    auto handle = handles_.try_next();
    for (duration waited{}; !handle; handle = handles_.try_next()) {
        if (++waited > counter_patience) throw error(errc::storage_error, "another process holds the handle counter");
        co_await options_.clock->sleep(duration(1));
    }
    // Jobs that are submitted together all take their handles during this pause, and share one sync.
    co_await yield();
    handles_.sync();
    record.handle = std::move(*handle);
}

void supervisor::impl::record_start(job_entry& job, const job_record& record) {
    if (options_.executor->is_durable()) return;
    auto claim = store_.try_claim(record.id());
    if (!claim) throw error(errc::storage_error, "another process holds job " + record.id());
    store_.create(*claim, record);
    job.claim = std::move(claim);
}

/// Nothing if the job is left running.
awaitable<std::optional<job_end>> supervisor::impl::follow(job_entry& job) {
    for (duration delay(1);; delay = std::min(delay * 2, longest_reconnect_delay)) {
        if (!job.work) {
            auto found = co_await reconnect(job);
            if (found || job.released) co_return found;
            mark_started(job);
        }
        if (job.work) {
            auto end = co_await await_end(job);
            if (end || job.released) co_return end;
            while (job.promoting) co_await job.changed.wait();
            job.work.reset();
            if (!job.is_job()) co_return end_without_output(job_status::interrupted, "its keeper process was killed");
            if (delay == duration(1)) continue;
        }
        // Somebody holds the job who cannot be reached: a keeper that is starting or dying, or another host.
        if (closing_ && delay == longest_reconnect_delay) co_return std::nullopt;
        count_unreadable_time(job, delay);
        co_await options_.clock->sleep(delay);
    }
}

void supervisor::impl::count_unreadable_time(job_entry& job, duration more) const {
    job.unreadable_for = job.disk_problem.empty() ? duration{} : job.unreadable_for + more;
    if (job.unreadable_for > disk_patience) notify(job, {job_notice::kind::unreadable, job.disk_problem});
}

void supervisor::impl::notify(job_entry& job, const job_notice& notice) const {
    if (job.promoting) job.held_notices.push_back(notice);
    if (options_.on_notice && job.is_job() && job.ours != job_entry::relation::visited)
        options_.on_notice(job.record, notice);
}

/// Finds the job's end, or else its keeper, or else that nobody runs it any more.
awaitable<std::optional<job_end>> supervisor::impl::reconnect(job_entry& job) {
    job.disk_problem.clear();
    try {
        if (auto stored = store_.load(job.record.id())) {
            job.record.spec = std::move(stored->spec);
            job.record.started_at = stored->started_at;
            if (stored->end) co_return std::move(stored->end);
        }
    } catch (const error&) {
        // The keeper may still know. If it does not, `settle` finds the same flaw.
    }
    job.work = co_await options_.executor->attach(job.record, job.ours != job_entry::relation::visited);
    if (job.work) co_return std::nullopt;
    try {
        co_return store_.settle(job.record, options_.secrets).end;
    } catch (const error& failure) {
        co_return end_despite(job, failure);
    }
}

/// What can be said of a job with no keeper whose record cannot be used. A guess would be delivered in place of the
/// truth for good, so there is none whilst the disk may recover or a newer whilst could read it.
std::optional<job_end> supervisor::impl::end_despite(job_entry& job, const error& failure) {
    report(failure.what());
    try {
        if (auto spare = store_.load_spare(job.record.id())) return std::move(spare->end);
    } catch (const error& second) {
        report(second.what());
    }
    if (failure.code() == errc::newer_format) {
        job.released = true;
        notify(job, {job_notice::kind::left_alone});
        return std::nullopt;
    }
    if (failure.code() == errc::storage_error && !is_abandoned(job.record.id())) {
        job.disk_problem = failure.what();
        return std::nullopt;
    }
    return end_without_output(job_status::interrupted, fmt::format("how it ended is unknown: {}", failure.what()));
}

/// Whether it is certain that nobody runs the job and that no end is stored.
bool supervisor::impl::is_abandoned(const std::string& id) {
    try {
        if (store_.is_claimed(id)) return false;
        const auto stored = store_.load(id);
        return !stored || !stored->end;
    } catch (const error&) {
        return false;
    }
}

/// Nothing if the job was released, or contact with its keeper was lost.
awaitable<std::optional<job_end>> supervisor::impl::await_end(job_entry& job) {
    std::optional<job_end> end;
    // Whichever finishes second is cancelled through its slot, and is still waited for.
    if (options_.executor->is_durable()) {
        co_await first_of(collect(job, end), await_stop(job));
    } else {
        co_await first_of(collect(job, end), await_stop_or_deadline(job));
    }
    if (end && end->status == job_status::cancelled) end->status = job.stop_reason.value_or(end->status);
    co_return end;
}

awaitable<void> supervisor::impl::collect(job_entry& job, std::optional<job_end>& end) {
    notice_handler on_notice = [this, &job](const job_notice& notice) { notify(job, notice); };
    try {
        end = co_await job.work->wait(std::move(on_notice));
    } catch (const std::exception& failure) {
        if (job.released || options_.executor->is_durable()) co_return;
        end = is_cancellation(std::current_exception()) && job.stop_reason
                  ? end_without_output(job_status::cancelled)
                  : end_without_output(job_status::failed, failure.what(), errc::background_execution_error);
    }
}

awaitable<void> supervisor::impl::await_stop(job_entry& job) {
    while (!job.stop_reason && (!closing_ || job.promoting)) co_await job.changed.wait();
    if (job.stop_reason) co_return;
    job.released = outlives_close(job, *closing_) && job.work->release(closing_ == close_mode::detach);
    if (!job.released) job.stop_reason = job_status::cancelled;
}

awaitable<void> supervisor::impl::await_stop_or_deadline(job_entry& job) {
    if (!job.record.spec.timeout) co_return co_await await_stop(job);
    co_await first_of(await_stop(job), await_deadline(job));
}

awaitable<void> supervisor::impl::await_deadline(job_entry& job) {
    // Promotion changes the deadline, so look again at whichever of the two comes first.
    const auto timeout = [&] { return job.record.spec.timeout.value_or(duration(std::chrono::years(100))); };
    duration slept = std::min(timeout(), job.promoted_timeout.value_or(timeout()));
    co_await options_.clock->sleep(slept);
    while (slept < timeout()) {
        const duration rest = timeout() - slept;
        slept += rest;
        co_await options_.clock->sleep(rest);
    }
    if (!job.stop_reason) job.stop_reason = job_status::timed_out;
}

awaitable<void> supervisor::impl::linger(entry job) {
    const auto work = std::exchange(job->work, nullptr);
    if (!work || job->released) co_return;
    lingering_.insert(job);
    co_await first_of(work->wait_for_leftovers(), await_close(*job, *work));
    lingering_.erase(job);
}

// On the job's own condition: cancelling one wait among thousands on a shared one would search them all.
awaitable<void> supervisor::impl::await_close(job_entry& job, execution& work) {
    while (!closing_) co_await job.changed.wait();
    if (closing_ == close_mode::detach) work.release(true);
}

void supervisor::impl::record_end(job_entry& job) {
    job_end& end = job.record.end.value();
    if (end.ended_at == 0) end.ended_at = unix_time();
    if (!options_.executor->is_durable() && job.ours == job_entry::relation::started) store_end(job);
    const std::string& problem = job.record.end->storage_problem;
    if (!problem.empty()) report(fmt::format("the end of {} is not stored: {}", job.record.handle, problem));
}

void supervisor::impl::store_end(job_entry& job) {
    job_end& end = job.record.end.value();
    if (end.status == job_status::running) {
        end = end_without_output(job_status::failed, "the executor gave no end", errc::background_execution_error);
    }
    const std::string output = text::mask(text::valid_utf8(end.content), options_.secrets);
    end.output_bytes = output.size();
    end.content = job.claim ? text::keep_ends(output, text::result_limit, job.record.output_file()) : output;
    const auto claim = std::exchange(job.claim, std::nullopt);
    if (!claim) return;
    try {
        claim->log->write(0, output);
    } catch (const error& failure) {
        // That costs the log, and must not cost the record.
        report(failure.what());
        end.gap = {0, end.output_bytes};
    }
    try {
        job.record = store_.finish(*claim, job.record);
        store_.sync();
    } catch (const error& failure) {
        job.record.end->storage_problem = failure.what();
    }
}

// One step with no suspension: a job is never neither running nor reported.
void supervisor::impl::retire(job_entry& job) {
    entries_.erase(job.record.id());
    slots_taken_ -= job.holds_slot ? 1 : 0;
    job.claim.reset();
    job.finished = true;
    mark_started(job);
    if (!job.record.end || !job.is_job() || job.ours == job_entry::relation::visited) return;
    if (recent_.size() == recent_jobs_kept) recent_.pop_front();
    recent_.push_back(job.record);
    if (options_.on_end) options_.on_end(job.record);
}

void supervisor::impl::report(std::string_view problem) {
    // A job that is being retried meets the same problem every time.
    if (problem == last_problem_) return;
    last_problem_ = problem;
    if (options_.on_problem) options_.on_problem(problem);
}

}  // namespace whilst
