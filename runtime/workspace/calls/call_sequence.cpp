#include "runtime/workspace/calls/call_sequence.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

// Enough to keep the processors busy, and few enough that a half does not hold the loop for long. It is topped up by
// halves, so that the executor is never left idle and each half shares one sync of the handles.
constexpr std::size_t most_submitted_together = 32;

}  // namespace

awaitable<void> call_sequence::run(std::shared_ptr<const tool_set> tools) {
    // These outlive the coroutine that uses them, so that submissions can be joined however it ends.
    calls pending;
    task_group submissions(guest_.jobs().get_executor());
    co_await on_failure(run_in_order(*tools, pending, submissions), submissions.stop());
}

awaitable<void> call_sequence::run_in_order(const tool_set& tools, calls& pending, task_group& submissions) {
    history& past = guest_.past();
    const auto open = past.open_calls();
    for (const open_call& one : open) not_begun_.insert(one.job_id);
    std::string promoted_handle;
    reply_scope names(guest_.scope());
    for (std::size_t i = 0; i < open.size(); ++i) {
        pipeline& call = pending.emplace_back(guest_, tools, open[i]);
        const bool may_submit = call.only_submits() && !call.waits_for_handle();
        if (!may_submit || i % (most_submitted_together / 2) == 0) {
            co_await submissions.until_at_most(may_submit ? most_submitted_together / 2 : 0);
            log_results(pending);
        }
        watcher_.on_tool_call(call.call());
        co_await call.admit(names, i + 1 < open.size(), promoted_handle);
        if (call.has_result()) continue;

        // After a power cut, a call that the log had forgotten could be made again.
        if (call.called()->effect != effect::reads) past.sync();
        if (call.only_submits()) {
            not_begun_.erase(open[i].job_id);
            submissions.spawn(call.execute());
            continue;
        }
        co_await submissions.join();
        log_results(pending);
        not_begun_.erase(open[i].job_id);
        co_await call.execute();
        if (promoted_handle.empty()) promoted_handle = call.promoted_handle();
        log_results(pending);
    }
    co_await submissions.join();
    log_results(pending);
    not_begun_.clear();
}

/// Puts the results that are ready, up to the first that is not, into the history.
void call_sequence::log_results(calls& pending) {
    history& past = guest_.past();
    std::vector<history_entry> entries;
    while (entries.size() < pending.size() && pending[entries.size()].has_result()) {
        entries.push_back(pending[entries.size()].to_entry());
    }
    if (entries.empty()) return;
    const std::size_t first = past.messages().size();
    past.append(std::move(entries));
    for (std::size_t i = first; i < past.messages().size(); ++i) {
        if (const pipeline& done = pending.front(); !done.change().empty())
            watcher_.on_change(done.call(), done.change());
        watcher_.on_tool_result(pending.front().call(), *past.messages()[i]);
        pending.pop_front();
    }
}

awaitable<tool_result> call_sequence::result_after_stop(const open_call& open) {
    if (not_begun_.contains(open.job_id)) {
        co_return tool_result{"the turn was stopped before this call began, so it did nothing.",
                              to_string(errc::not_started)};
    }
    try {
        const auto job = co_await guest_.jobs().async_recover(open.job_id);
        if (job) co_return placeholder_for(*job, guest_.jobs());
    } catch (const error& failure) {
        // Calling it interrupted whilst the disk merely hides its job would lose that job's end.
        if (failure.code() == errc::storage_error) throw;
        watcher_.on_notice(failure.what());
    }
    co_return tool_result{
        "the agent was stopped before this call had its result. It is not running now, and may have done all, part or "
        "none of its work.",
        to_string(errc::interrupted)};
}

bool call_sequence::has_open_command(const tool_set& tools) const {
    return std::ranges::any_of(guest_.past().open_calls(), [&tools](const open_call& open) {
        const tool* called = tools.find(open.call.name);
        return called != nullptr && (called->effect == effect::executes || called->can_become_job);
    });
}

awaitable<void> call_sequence::repair(std::shared_ptr<const tool_set> tools) {
    for (const open_call& open : guest_.past().open_calls()) {
        tool_result result = co_await result_after_stop(open);
        calls one;
        one.emplace_back(guest_, *tools, open).answer(std::move(result));
        co_await one.front().clear_unused_name();
        log_results(one);
    }
    not_begun_.clear();
}

}  // namespace whilst
