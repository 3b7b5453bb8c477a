#include "runtime/jobs/recovery.hpp"

#include "runtime/jobs/logged_ends.hpp"
#include "runtime/upgrade/format_1_executor.hpp"
#include "store/records/output_log.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {

recovery::recovery(const asio::any_io_executor& executor, const supervisor_options& options,
                   const executor_registry& executors)
    : options_(options),
      executors_(executors),
      store_(options.storage.jobs(options.secrets)),
      one_at_a_time_(executor, 1) {}

awaitable<void> recovery::prepare() {
    if (is_prepared_) co_return;
    auto permit = one_at_a_time_.request();
    co_await permit.wait();
    try {
        if (!is_prepared_) co_await import_format_1(options_, {});
    } catch (const error& failure) {
        report(fmt::format("the jobs in .whilst/ were not all imported: {}", failure.what()));
    }
    is_prepared_ = true;
}

awaitable<void> recovery::prepare_for(std::string job_id) {
    co_await prepare();
    co_await import_format_1(options_, std::move(job_id));
}

awaitable<probe_result> recovery::probe(job_record job) {
    using state = probe_result::state;
    co_await prepare();
    durable_executor* finder = executors_.of_type(job.executor);
    probe_result result{.found = state::foreign};
    try {
        if (finder != nullptr) {
            result = co_await finder->probe(job);
            // Only the executor that the stored record names can tell.
            if (result.record && result.record->executor != job.executor) result = co_await probe(*result.record);
            co_return result;
        }
        result.record = store_.load(job.id());
        if (result.record && result.record->end) result.found = state::ended;
        result.reason = fmt::format("it runs on an executor of the type \"{}\", and there is none here", job.executor);
    } catch (const error& failure) {
        report(result.reason = failure.what());
        // A guess would stand in place of the truth for good, so there is none whilst somebody could yet read it.
        if (failure.code() == errc::damaged_file && finder != nullptr) {
            job.end = {.status = job_status::interrupted,
                       .content = "how it ended is unknown: " + result.reason,
                       .ended_at = unix_time()};
            result = {state::ended, std::move(job)};
        } else if (failure.code() != errc::newer_format) {
            result.found = state::unreachable;
        }
    } catch (const std::exception& failure) {
        if (is_cancellation(std::current_exception())) throw;
        result = {.found = state::unreachable, .reason = failure.what()};
    }
    co_return result;
}

awaitable<std::optional<job_record>> recovery::load_current(std::string id) {
    co_await prepare();
    auto job = store_.load(id);
    if (!job || job->end) co_return job;
    probe_result result = co_await probe(*job);
    if (result.record) job = std::move(result.record);
    if (result.found == probe_result::state::gone) job = co_await record_gone(*job, true);
    co_return job;
}

awaitable<job_record> recovery::record_gone(job_record job, bool may_be_logged) {
    try {
        if (may_be_logged && !job.spec.conversation_id.empty()) co_await rebuild(job.spec.conversation_id, &job);
    } catch (const error& failure) {
        if (failure.code() != errc::conversation_not_found) report(failure.what());
        if (failure.code() == errc::storage_error || failure.code() == errc::newer_format) co_return job;
    }
    try {
        const auto claim = store_.try_claim(job.id());
        if (!claim) co_return job;
        if (!job.end) interrupt(job);
        job = store_.update(*claim, job, store::durability::synced);
    } catch (const error& failure) {
        if (!job.end) interrupt(job);
        report(fmt::format("the end of {} is not stored: {}", job.handle, failure.what()));
    }
    co_return job;
}

void recovery::interrupt(job_record& job) const {
    job_end end{.status = job_status::interrupted, .ended_at = unix_time()};
    try {
        store::file_system& files = *options_.storage.files;
        if (const auto log = files.open(store_.log_path(job.id()), store::open_mode::read)) {
            store::summarise_log(*log, end, job.output_source(), options_.secrets);
        }
        // A start is not synced, so only a record from since the last boot proves that there was none.
        const auto stored = store_.load(job.id());
        const bool seems_queued = stored && stored->queued && end.output_bytes == 0;
        job.queued =
            seems_queued && !files.status(store_.record_path(job.id())).value_or(store::file_status{}).predates_boot;
        if (!stored) {
            end.content += "[the job's record was lost, so how it ended is unknown; it may have finished]\n";
        } else if (seems_queued && !job.queued) {
            end.content +=
                "[the job was still queued when the machine stopped. It never started, unless that was in "
                "the last half minute before a power cut.]\n";
        }
    } catch (const error& failure) {
        end.content = fmt::format("[its output cannot be read: {}]\n", failure.what());
        job.queued = false;
    }
    job.conclude(std::move(end));
}

awaitable<void> recovery::rebuild_if_behind(std::string conversation_id, std::vector<std::string> job_ids) {
    co_await prepare();
    const auto is_behind = [this](const std::string& id) {
        try {
            return !store_.load(id).value_or(job_record{}).end;
        } catch (const error& failure) {
            report(failure.what());
            return false;
        }
    };
    try {
        if (std::ranges::any_of(job_ids, is_behind)) co_await rebuild(std::move(conversation_id), nullptr);
    } catch (const error& failure) {
        report(failure.what());
    }
}

awaitable<void> recovery::rebuild(std::string conversation_id, job_record* sought) {
    const std::int64_t pruned_at = records_pruned_at(options_.storage);
    const std::function<void(const json::object&)> on_entry = [&](const json::object& entry) {
        for (const job_record& logged : ends_in(entry)) {
            if (sought != nullptr && sought->id() == logged.id()) sought->end = logged.end;
            rebuild_record(logged, pruned_at);
        }
    };
    co_await scan_conversation(options_.storage, conversation_id, on_entry);
}

void recovery::rebuild_record(const job_record& logged, std::int64_t pruned_at) {
    try {
        const auto stored = store_.load(logged.id());
        if (stored ? stored->end.has_value() : logged.end.value().ended_at <= pruned_at) return;
        if (const auto claim = store_.try_claim(logged.id())) store_.update(*claim, logged, store::durability::lazy);
    } catch (const error& failure) {
        report(failure.what());
    }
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

void recovery::report(std::string_view problem) {
    if (std::exchange(last_problem_, problem) != problem && options_.on_problem) options_.on_problem(problem);
}

}  // namespace whilst
