#include "agent/agent_core.hpp"

#include <fmt/format.h>

namespace whilst {
namespace {

constexpr std::size_t adoptions_between_yields = 16;
// A model that has fallen into repeating itself would otherwise be asked to go on until the turn limit.
constexpr int most_cuts_in_a_row = 8;
constexpr int most_overflows = 4;
constexpr const char* continue_cut_reply =
    "Your reply reached the length limit and was cut off. No tool call in it was run. Go on from exactly where it "
    "stopped; if you were making a call, make it again in smaller parts.";

history_entry runtime_message(std::string text) {
    return {.message = {.text = std::move(text)}, .origin = origin::runtime};
}

}  // namespace

awaitable<void> agent_core::work_until_done(run_state& run) {
    do {
        if (messages_.has_interrupt()) {
            co_await resume();
            co_await services_.job_control.cancel_all();
            messages_.release_interrupts();
        }
        if (!closing_) co_await first_of(work(run), until_disturbed());
        refuse_if_closed();
    } while (messages_.has_interrupt() || has_user_input());
}

awaitable<void> agent_core::until_disturbed() {
    while (!messages_.has_interrupt() && !closing_) co_await changed_.wait();
}

awaitable<void> agent_core::work(run_state& run) {
    // Until its first suspension, `first_of` could not pass on a cancellation made by one of the host's callbacks.
    co_await yield();
    co_await resume();
    for (;;) {
        co_await take_input(run);
        if (history_.awaits_reply()) {
            co_await take_turn(run);
            const bool model_stopped = !history_.awaits_reply();
            if (!model_stopped || options_.wait_for_jobs || has_user_input()) continue;
        }
        history_.sync();
        if (options_.wait_for_jobs && (delivery_.has_news() || has_user_input())) continue;
        if (options_.wait_for_jobs && delivery_.pending_jobs() > 0) {
            if (!std::exchange(run.waiting, true)) services_.observer.on_waiting(delivery_.pending_jobs());
            co_await delivery_.sleep();
            continue;
        }
        const bool done = co_await may_stop(run);
        if (done) co_return;
    }
}

/// Picks up from wherever the last run, in this process or another, was stopped.
awaitable<void> agent_core::resume() {
    co_await pipeline_.repair_open_calls();
    if (resumed_) co_return;
    delivery_.catching_up = true;
    std::size_t count = 0;
    for (auto& job : history_.undelivered_jobs()) {
        if (++count % adoptions_between_yields == 0) co_await yield();
        if (delivery_.knows(job)) continue;
        delivery_.expect(job);
        jobs_.adopt(std::move(job));
    }
    co_await services_.job_control.settle();
    delivery_.catching_up = false;
    resumed_ = true;
}

bool agent_core::holds_deferred() const {
    return options_.wait_for_jobs && delivery_.pending_jobs() > 0;
}

bool agent_core::has_user_input() const {
    return messages_.has_ready() || (messages_.has_deferred() && !holds_deferred());
}

awaitable<void> agent_core::take_input(run_state& run) {
    if (run.prompt.empty() && !has_user_input() && !history_.awaits_reply() && !delivery_.has_news()) co_return;
    if (!history_.system_prompt()) history_.set_system_prompt(build_system_prompt(options_));
    add_reminders();
    const bool had_events = co_await delivery_.deliver(compactor_.room() / 2);
    if (!run.prompt.empty()) {
        co_await add_user_message(run.prompt, run);
        run.prompt.clear();
    }
    if (had_events || !holds_deferred()) messages_.release_deferred();
    for (; messages_.has_ready(); messages_.pop()) {
        try {
            co_await add_user_message(messages_.front(), run);
        } catch (const error& failure) {
            if (failure.code() != errc::hook_blocked) throw;
            services_.observer.on_notice(failure.what());
        }
    }
}

awaitable<void> agent_core::add_user_message(std::string text, run_state& run) {
    hook_input input = services_.hook_input_for(hook_event::user_prompt_submit);
    input.text = text;
    const hook_output verdict = co_await hooks_.run(std::move(input));
    if (verdict.block) throw error(errc::hook_blocked, "a hook refused the message: " + *verdict.block);
    std::vector<history_entry> entries(1);
    entries.front().message.text = std::move(text);
    if (!verdict.additional_context.empty()) entries.push_back(runtime_message(verdict.additional_context));
    history_.append(std::move(entries));
    run.turns = 0;
    run.stop_hook_spent = false;
}

void agent_core::add_reminders() {
    for (const auto& [key, pinned] : history_.pins()) {
        if (pinned.remind_after == 0 || pinned.rounds_unseen < pinned.remind_after) continue;
        history_entry reminder = runtime_message("<reminder>\n" + pinned.text + "\n</reminder>");
        reminder.reminds_of = key;
        history_.append(std::move(reminder));
    }
}

awaitable<model_reply> agent_core::ask_model() {
    if (compactor_.is_due()) co_await compactor_.compact(compactor::reason::window_is_full);
    observer& watcher = services_.observer;
    for (int overflows = 0;; ++overflows) {
        const model_request request{.system = history_.system_prompt().value(),
                                    .tools = pipeline_.specs(),
                                    .messages = history_.messages(),
                                    .on_text = [&watcher](std::string_view piece) { watcher.on_text(piece); },
                                    .on_retry = [&watcher](std::string_view line) { watcher.on_notice(line); }};
        watcher.on_request();
        std::exception_ptr overflow;
        try {
            co_return co_await options_.model->complete(request);
        } catch (const error& failure) {
            if (failure.code() != errc::context_overflow || overflows == most_overflows) throw;
            overflow = std::current_exception();
        }
        const bool compacted = co_await compactor_.compact(compactor::reason::must_halve);
        if (!compacted) std::rethrow_exception(overflow);
    }
}

awaitable<void> agent_core::take_turn(run_state& run) {
    if (run.turns++ >= options_.max_turns) {
        throw error(errc::turn_limit, fmt::format("the model has not finished after {} requests", options_.max_turns));
    }
    if (run.cuts_in_a_row >= most_cuts_in_a_row) {
        throw error(errc::model_failed, fmt::format("{} replies in a row ran to the length limit", most_cuts_in_a_row));
    }
    run.waiting = false;
    model_reply reply = co_await ask_model();
    services_.usage += reply.usage;
    compactor_.calibrate(reply.usage);

    std::vector<history_entry> entries(1);
    message& answer = entries.front().message = std::move(reply.message);
    answer.role = role::assistant;
    if (reply.cut_short) {
        answer.calls.clear();
        entries.push_back(runtime_message(continue_cut_reply));
    }
    const std::size_t place = history_.messages().size();
    history_.append(std::move(entries));
    const message_ptr stored = history_.messages()[place];
    if (run.cuts_in_a_row == 0 && (reply.cut_short || !stored->text.empty())) run.result.text.clear();
    run.cuts_in_a_row = reply.cut_short ? run.cuts_in_a_row + 1 : 0;
    run.result.text += stored->text;
    services_.observer.on_reply(*stored, reply.usage);
    if (!stored->calls.empty()) co_await pipeline_.run_open_calls();
}

/// Asks the Stop hooks, which may send the model back to work once for each user message.
awaitable<bool> agent_core::may_stop(run_state& run) {
    if (run.turns == 0 || std::exchange(run.stop_hook_spent, true)) co_return true;
    hook_input input = services_.hook_input_for(hook_event::stop);
    input.text = run.result.text;
    const hook_output verdict = co_await hooks_.run(std::move(input));
    if (verdict.block) history_.append(runtime_message("A Stop hook says to go on: " + *verdict.block));
    co_return !verdict.block && !(options_.wait_for_jobs && delivery_.has_news());
}

}  // namespace whilst
