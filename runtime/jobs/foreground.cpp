#include "jobs/supervisor_impl.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

constexpr duration foreground_timeout = std::chrono::seconds(120);

awaitable<void> until_promotion_wanted(job_entry& job) {
    while (!job.finished && !job.promotion_wanted) co_await job.changed.wait();
}

}  // namespace

awaitable<job_record> supervisor::impl::run(job_spec spec, foreground_options how) {
    const auto promote_after = how.may_promote ? how.promote_after : std::nullopt;
    const auto promoted_timeout = job_timeout(spec);
    // The default must not end a command that was about to be promoted.
    const duration until_promotion = promote_after.value_or(duration{}) + std::chrono::seconds(1);
    spec.timeout = spec.timeout.value_or(std::max(foreground_timeout, until_promotion));
    const entry job = admit(std::move(spec), false);
    job->promoted_timeout = promoted_timeout;
    job->may_promote = how.may_promote;
    tasks_.spawn(supervise(shared_from_this(), job));

    std::exception_ptr cancellation;
    try {
        co_await job->until_started();
        co_await await_promotion(job, promote_after);
    } catch (const boost::system::system_error&) {
        cancellation = std::current_exception();
    }
    if (cancellation) {
        co_await ignore_cancellation();
        job->request_stop();
        co_await job->until_finished();
        std::rethrow_exception(cancellation);
    }
    if (job->is_job()) co_return job_record{job->record.spec, job->record.handle, job->record.started_at};
    co_return job->ended_record();
}

awaitable<void> supervisor::impl::await_promotion(entry job, std::optional<duration> after) {
    if (after) {
        const auto first = co_await first_of(until_promotion_wanted(*job), options_.clock->sleep(*after));
        job->promotion_wanted = job->promotion_wanted || first == 1;
    }
    while (!job->is_job()) {
        co_await until_promotion_wanted(*job);
        if (job->finished) co_return;
        job->promotion_wanted = false;
        if (!has_room() || job->stop_reason || closing_) continue;
        // A task of its own, because a promotion that is half done cannot be cancelled.
        job->promoting = true;
        tasks_.spawn(try_promotion(job));
        while (job->promoting) co_await job->changed.wait();
    }
}

awaitable<void> supervisor::impl::try_promotion(entry job) {
    const auto keep_alive = shared_from_this();
    job_record promoted = job->record;
    promoted.spec.timeout = job->promoted_timeout;
    ++slots_taken_;
    try {
        co_await assign_handle(promoted);
        job->holds_slot = co_await job->work->promote(promoted);
        if (job->holds_slot) record_start(*job, promoted);
    } catch (const std::exception& failure) {
        job->holds_slot = false;
        report(fmt::format("a command stays in the foreground: {}", failure.what()));
    }
    if (job->holds_slot) {
        job->record = std::move(promoted);
        if (options_.on_start) options_.on_start(job->record);
        for (const auto& notice : std::exchange(job->held_notices, {})) {
            if (options_.on_notice) options_.on_notice(job->record, notice);
        }
    } else {
        --slots_taken_;
    }
    job->promoting = false;
    job->changed.notify_all();
}

bool supervisor::impl::promote() {
    const auto is_foreground = [](const auto& one) { return one.second->may_promote && !one.second->is_job(); };
    const auto found = std::ranges::find_if(entries_, is_foreground);
    if (found == entries_.end() || !has_room()) return false;
    found->second->promotion_wanted = true;
    found->second->changed.notify_all();
    return true;
}

}  // namespace whilst
