#include "runtime/workspace/calls/call_sequence.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

tool_result not_started() {
    return {"the turn was stopped before this call began, so it did nothing.", to_string(errc::not_started)};
}

}  // namespace

awaitable<void> call_sequence::run(std::shared_ptr<const tool_set> tools) {
    // This outlives the coroutine that uses it, so that the running calls can be joined however that ends.
    round now{*tools, reply_scope(guest_.scope()), task_group(guest_.jobs().get_executor())};
    started_.clear();
    note_log_writers(guest_, *tools);
    co_await on_failure(run_in_order(now), stop(now, tools));
}

awaitable<void> call_sequence::run_in_order(round& now) {
    for (;;) {
        const bool has_next = co_await has_next_call(now);
        if (!has_next) break;
        open_call next = guest_.past().open_call_at(now.taken.size());
        co_await take_up(now, now.taken.emplace_back(guest_, now.tools, std::move(next)));
    }
    co_await make_way(now, lane());
}

/// Waits until the history has a call that has not been taken up, or will get no more.
awaitable<bool> call_sequence::has_next_call(round& now) {
    while (now.taken.size() == guest_.past().open_call_count()) {
        if (const std::size_t count = parts_that_may_start(now); count > 0) {
            reply_.log(count);
        } else if (!reply_.waiting().empty()) {
            co_await make_way(now, lane_of_part(now, reply_.waiting().front()));
        } else if (reply_.is_over()) {
            co_return false;
        } else if (now.lane.of == lane::kind::submissions && !now.taken.empty()) {
            co_await make_way(now, lane());
        } else {
            co_await reply_.changed();
        }
    }
    co_return true;
}

/// They are logged together, and so share a sync.
std::size_t call_sequence::parts_that_may_start(const round& now) const {
    const auto& parts = reply_.waiting();
    if (parts.empty()) return 0;
    const lane first = lane_of_part(now, parts.front());
    if (now.running.size() > most_running_before(now.lane, first)) return 0;
    const std::size_t room = std::min(parts.size(), width_of(first) - now.running.size());
    std::size_t count = 1;
    while (count < room && lane_of_part(now, parts[count]) == first) ++count;
    return count;
}

lane call_sequence::lane_of_part(const round& now, const message& part) const {
    return pipeline(guest_, now.tools, {part.calls.front()}).lane();
}

/// Waits until a call of the lane `next` may start.
awaitable<void> call_sequence::make_way(round& now, lane next) {
    const std::size_t most = most_running_before(now.lane, next);
    if (most == 0) {
        co_await now.running.join();
    } else if (next.of != lane::kind::submissions) {
        co_await now.running.until_at_most(most);
    } else if (now.taken.size() > most) {
        // Topped up by halves, the executor is never idle, and each half shares one write and one sync.
        co_await now.running.until_at_most(most / 2);
    } else {
        co_return;
    }
    log_results(now.taken);
}

awaitable<void> call_sequence::take_up(round& now, taken_call& call) {
    pipeline& steps = call.steps;
    const std::size_t position = now.calls_taken++;
    const lane expected = steps.lane();
    co_await make_way(now, steps.waits_for_handle() ? lane() : expected);
    watcher_.on_tool_call(steps.call());
    co_await admit(now, steps);
    // A hook may have changed what kind of call it is.
    if (!steps.has_result() && steps.lane() != expected) co_await make_way(now, steps.lane());
    if (!steps.has_result() && reply_.is_abandoned()) {
        steps.answer(not_started());
        co_await steps.clear_unused_name();
    }
    if (steps.has_result()) co_return finish(now, call);

    // After a power cut, a call that the log had forgotten could be made again.
    if (steps.called()->effect != effect::reads && position >= now.calls_synced) {
        guest_.past().sync();
        now.calls_synced = guest_.past().last_reply()->calls.size();
    }
    call.has_started = true;
    started_.push_back(position);
    now.lane = steps.lane();
    if (now.lane.of == lane::kind::alone) {
        co_await execute(now, call);
    } else {
        now.running.spawn(execute(now, call));
    }
}

awaitable<void> call_sequence::admit(round& now, pipeline& call) {
    history& past = guest_.past();
    const bool has_dependents = past.has_open_reply() || now.taken.size() < past.open_call_count();
    if (reply_.is_abandoned() && !guest_.is_stopped_by_hook()) co_return;
    const bool shares_lane = call.lane() == now.lane && now.lane.of == lane::kind::reads;
    auto admission = call.admit(now.names, has_dependents, shares_lane ? "" : now.running_handle);
    // Only the stream or another call can end the run whilst a question is open.
    const bool has_company = !reply_.is_over() || (now.running.size() > 0 && now.lane.of != lane::kind::submissions);
    if (has_company && !reply_.is_abandoned()) {
        co_await first_of(std::move(admission), reply_.until_abandoned());
    } else {
        co_await std::move(admission);
    }
}

awaitable<void> call_sequence::execute(round& now, taken_call& call) {
    co_await call.steps.execute();
    // Placeholders are logged in batches, by `make_way`.
    if (call.steps.only_submits()) {
        call.is_done = true;
        co_return;
    }
    if (std::ranges::count(call.steps.result().delivers, now.running_handle, &job_record::handle) > 0)
        now.running_handle.clear();
    if (now.running_handle.empty()) now.running_handle = call.steps.running_handle();
    finish(now, call);
}

/// The call has its result, which is logged now unless an earlier call lacks one.
void call_sequence::finish(round& now, taken_call& call) {
    const bool is_held = &*std::ranges::find(now.taken, false, &taken_call::is_done) != &call;
    call.is_done = true;
    if (is_held) watcher_.on_result_held(call.steps.call(), !call.steps.result().error_code.empty());
    log_results(now.taken);
}

/// Joins the running calls, and leaves them for `repair`.
awaitable<void> call_sequence::stop(round& now, std::shared_ptr<const tool_set> tools) {
    now.running.cancel();
    co_await now.running.until_at_most(0);
    stopped_ = std::move(now.taken);
    tools_of_stopped_ = std::move(tools);
}

/// Puts the results that are ready, up to the first that is not, into the history.
void call_sequence::log_results(taken_calls& taken) {
    history& past = guest_.past();
    std::vector<history_entry> entries;
    while (entries.size() < taken.size() && taken[entries.size()].is_done) {
        entries.push_back(taken[entries.size()].steps.to_entry());
    }
    if (entries.empty()) return;
    const std::size_t first = past.messages().size();
    past.append(std::move(entries));
    for (std::size_t i = first; i < past.messages().size(); ++i) {
        const pipeline& done = taken.front().steps;
        if (!done.change().empty()) watcher_.on_change(done.call(), done.change());
        watcher_.on_tool_result(done.call(), *past.messages()[i]);
        taken.pop_front();
    }
}

awaitable<tool_result> call_sequence::result_after_stop(const pipeline& call) {
    if (has_repaired_ && (stopped_.empty() || !stopped_.front().has_started)) co_return not_started();
    if (call.called() != nullptr && call.called()->jobs.part == job_traits::role::waits)
        co_return tool_result{"the wait was broken off. That has not stopped any job.", to_string(errc::interrupted)};
    try {
        const auto job = co_await guest_.jobs().async_recover(call.job_id());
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
    const history& past = guest_.past();
    for (std::size_t i = 0; i < past.open_call_count(); ++i) {
        const tool* called = tools.find(past.open_call_at(i).call.name);
        if (called != nullptr && (called->effect == effect::executes || called->can_become_job)) return true;
    }
    return false;
}

awaitable<void> call_sequence::repair(std::shared_ptr<const tool_set> tools) {
    while (guest_.past().has_open_calls()) {
        const open_call open = guest_.past().open_call_at(0);
        while (!stopped_.empty() && stopped_.front().steps.job_id() != open.job_id) stopped_.pop_front();
        if (!stopped_.empty() && stopped_.front().is_done) {
            log_results(stopped_);
            continue;
        }
        taken_calls one;
        taken_call& call = one.emplace_back(guest_, *tools, open);
        tool_result result = co_await result_after_stop(call.steps);
        call.steps.answer(std::move(result));
        co_await call.steps.clear_unused_name();
        call.is_done = true;
        log_results(one);
    }
    stopped_.clear();
    tools_of_stopped_ = nullptr;
    has_repaired_ = true;
}

std::string call_sequence::names_of_started() const {
    constexpr std::size_t most_named = 20;
    std::string names;
    for (const std::size_t position : std::span(started_).first(std::min(started_.size(), most_named))) {
        const tool_call& call = guest_.past().last_reply()->calls.at(position);
        names += fmt::format("{}{} {}", names.empty() ? "" : "; ", call.name, text::head(call.arguments, 100));
    }
    return started_.size() > most_named ? fmt::format("{}; and {} more", names, started_.size() - most_named) : names;
}

}  // namespace whilst
