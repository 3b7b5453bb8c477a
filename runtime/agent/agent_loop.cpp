#include "runtime/agent/agent_loop.hpp"

#include "runtime/agent/event_text.hpp"
#include "runtime/agent/subagent.hpp"
#include "runtime/agent/system_prompt.hpp"
#include "runtime/workspace/expiry.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

// A power cut takes only the latest records, so if these are whole the older ones are too.
constexpr std::size_t records_checked_on_resume = 64;

}  // namespace

agent_loop::agent_loop(const agent_options& options, workspace& shared, history past, token_usage& usage,
                       agent_loop* parent)
    : options_(options),
      shared_(shared),
      usage_(usage),
      parent_(parent),
      history_(std::move(past)),
      tools_(options.tools),
      messages_(shared.jobs.get_executor()),
      delivery_(shared, history_, *options.observer, options.event_format),
      calls_(shared, *this, *options.observer),
      turns_(options, history_, shared, usage),
      disturbed_(shared.jobs.get_executor()) {}

awaitable<run_result> agent_loop::run(std::string prompt) {
    run_result result;
    co_await finally(assign(result, take_turns(std::move(prompt))), close_checkpoint());
    co_return result;
}

awaitable<void> agent_loop::close_checkpoint() {
    if (parent_ == nullptr && options_.checkpoints && !closing_)
        co_await options_.checkpoints->after_run(shared_.jobs, shared_.on_problem());
}

awaitable<run_result> agent_loop::take_turns(std::string prompt) {
    run_state state;
    state.prompt = std::move(prompt);
    stopping_ = false;
    do {
        if (messages_.has_interrupt()) {
            co_await resume();
            co_await shared_.jobs.async_cancel_all();
            messages_.release_interrupts();
        }
        if (!closing_ && !stopping_) co_await first_of(work(state), until_disturbed());
        state.result.stopped = stopping_;
        if (stopping_) co_await record_stop();
        refuse_if_closing();
    } while (!stopping_ && (messages_.has_interrupt() || has_user_input()));
    co_return std::move(state.result);
}

awaitable<void> agent_loop::until_disturbed() {
    while (!messages_.has_interrupt() && !closing_ && !stopping_) co_await disturbed_.wait();
}

awaitable<void> agent_loop::work(run_state& run) {
    // Until its first suspension, `first_of` could not pass on a cancellation made by one of the host's callbacks.
    co_await yield();
    const bool is_first = !has_resumed_;
    co_await resume();
    if (is_first && history_.is_stopped() && run.prompt.empty() && !has_user_input()) {
        options_.observer->on_notice("the last turn was stopped, so it goes on only with a new message");
    }
    while (!stopping_) {
        co_await take_input(run);
        if (history_.awaits_reply()) {
            co_await take_turn(run);
            const bool model_stopped = !history_.awaits_reply();
            if (!model_stopped || options_.wait_for_jobs || has_user_input()) continue;
        }
        history_.sync();
        if (options_.wait_for_jobs && (delivery_.has_news() || has_user_input())) continue;
        if (options_.wait_for_jobs && delivery_.pending_jobs() > 0) {
            if (!std::exchange(run.waiting, true)) options_.observer->on_waiting(delivery_.pending_jobs());
            delivery_.refuse_to_wait_blindly();
            co_await delivery_.sleep();
            continue;
        }
        const bool done = co_await may_stop(run);
        if (done) co_return;
    }
}

awaitable<void> agent_loop::take_turn(run_state& run) {
    end_if_a_hook_says();
    run.waiting = false;
    const auto tools = offer_tools();
    // A log can expire once the model has answered what it held.
    const std::uint64_t answered_growth = shared_.log_growth;
    co_await turns_.take(run, *tools, delivery_.pending_jobs() > 0);
    if (parent_ == nullptr && outgrows_margin(options_, answered_growth)) {
        co_await expire_logs_now(options_);
        shared_.log_growth -= answered_growth;
    }
    if (!history_.has_open_calls()) co_return;
    co_await calls_.run(tools);
    end_if_a_hook_says();
    turns_.check_for_repeats(run);
}

// A subagent leaves the reason in place, so that its parent stops too.
void agent_loop::end_if_a_hook_says() {
    const auto reason = shared_.hooks.stop_reason();
    if (!reason) return;
    if (parent_ == nullptr) shared_.hooks.forget_stop();
    throw error(errc::hook_blocked, "a hook stopped the run: " + *reason);
}

/// Picks up from wherever the last run, in this process or another, was stopped.
awaitable<void> agent_loop::resume() {
    co_await history_.load();
    co_await calls_.repair(tools_.snapshot());
    if (has_resumed_ || parent_ != nullptr) co_return;
    shared_.recall_protected_paths(history_);
    co_await shared_.jobs.async_rebuild(history_.id(), history_.latest_ended_jobs(records_checked_on_resume));
    co_await delivery_.adopt_jobs();
    has_resumed_ = true;
}

awaitable<void> agent_loop::record_stop() {
    co_await history_.load();
    co_await calls_.repair(tools_.snapshot());
    if (history_.messages().empty() || history_.is_stopped()) co_return;
    host_event stop{.kind = "user_stopped"};
    stop.fields["note"] =
        "The user stopped your turn. Do not resume that work unless they ask. If a job has news, only report it.";
    const json::object fields = event_fields({store::random_uuid(), std::move(stop)}, {}, {});
    history_.append({.message = {.text = event_text(fields, 0, 1, options_.event_format)},
                     .origin = origin::event,
                     .stops_turn = true});
    history_.sync();
}

awaitable<bool> agent_loop::compact(std::string focus) {
    bool compacted = false;
    stopping_ = false;
    co_await first_of(halve_history(std::move(focus), compacted), until_disturbed());
    refuse_if_closing();
    co_return compacted;
}

awaitable<void> agent_loop::halve_history(std::string focus, bool& compacted) {
    co_await resume();
    offer_tools();
    if (history_.messages().empty()) co_return;
    compacted = co_await turns_.compactor().compact(compactor::reason::must_halve, std::move(focus));
    history_.sync();
}

/// The tools as they are now, which the compactor leaves room for.
std::shared_ptr<const tool_snapshot> agent_loop::offer_tools() {
    turns_.compactor().set_tools(tools_.snapshot());
    return tools_.snapshot();
}

bool agent_loop::holds_deferred() const {
    return options_.wait_for_jobs && delivery_.pending_jobs() > 0;
}

bool agent_loop::has_user_input() const {
    return messages_.has_ready() || (messages_.has_deferred() && !holds_deferred());
}

bool agent_loop::has_work() {
    return has_user_input() || messages_.has_interrupt() || delivery_.has_news();
}

awaitable<void> agent_loop::take_input(run_state& run) {
    if (run.prompt.empty() && !has_user_input() && !history_.awaits_reply() && !delivery_.has_news()) co_return;
    const bool is_new = !history_.system_prompt();
    if (is_new) co_await set_system_prompt();
    offer_tools();
    const bool had_events = co_await delivery_.deliver(turns_.compactor().room() / 2);
    if (!is_new && (!has_briefed_ || !run.prompt.empty() || has_user_input())) {
        co_await update_briefings(options_, shared_.jobs, history_);
    }
    has_briefed_ = true;
    if (parent_ == nullptr && options_.confinement) history_.note_mode(options_.confinement->mode());
    add_reminders();
    if (!run.prompt.empty()) {
        co_await add_user_message(run.prompt, std::vector<picture>(), run);
        run.prompt.clear();
    }
    if (had_events || !holds_deferred()) messages_.release_deferred();
    for (; messages_.has_ready(); messages_.pop()) {
        try {
            co_await add_user_message(messages_.front(), messages_.front_pictures(), run);
        } catch (const error& failure) {
            if (failure.code() != errc::hook_blocked) throw;
            options_.observer->on_notice(failure.what());
        }
    }
}

awaitable<void> agent_loop::set_system_prompt() {
    shared_.place.make_state_folder();
    const built_prompt prompt = co_await build_system_prompt(options_, shared_.jobs);
    // In this order: a prompt that a kill had parted from its note would be told again, as updates.
    prompt.note_in(history_);
    history_.set_system_prompt(prompt.text);
}

// These hooks are about the user's own turn, so a subagent has none.
awaitable<hook_output> agent_loop::ask_hooks(hook_event event, std::string text) {
    if (parent_ != nullptr) co_return hook_output{};
    hook_input input = shared_.hook_input_for(event, history_.id());
    input.text = std::move(text);
    co_return co_await shared_.hooks.run(std::move(input));
}

awaitable<void> agent_loop::add_user_message(std::string text, std::vector<picture> pictures, run_state& run) {
    const hook_output verdict = co_await ask_hooks(hook_event::user_prompt_submit, text);
    // A stop has taken the message back, and what is in the queue now is for the next run. It is about to cancel us.
    while (stopping_) co_await disturbed_.wait();
    if (verdict.block) throw error(errc::hook_blocked, "a hook refused the message: " + *verdict.block);

    std::vector<history_entry> entries(1);
    entries.front().message.text = std::move(text);
    entries.front().message.pictures = std::move(pictures);
    if (!verdict.additional_context.empty()) entries.push_back(runtime_message(verdict.additional_context));
    history_.append(std::move(entries));
    run.turns = 0;
    run.slips_in_a_row = 0;
    run.failures = {};
    if (parent_ == nullptr && options_.checkpoints) options_.checkpoints->on_new_turn();
    run.stop_hook_spent = false;
}

void agent_loop::add_reminders() {
    for (const auto& [key, pinned] : history_.pins()) {
        if (!pinned.is_news && (pinned.remind_after == 0 || pinned.rounds_unseen < pinned.remind_after)) continue;
        history_entry reminder = runtime_message("<reminder>\n" + pinned.text + "\n</reminder>");
        reminder.reminds_of = key;
        history_.append(std::move(reminder));
    }
}

/// Asks the Stop hooks, which may send the model back to work once for each user message.
awaitable<bool> agent_loop::may_stop(run_state& run) {
    if (run.turns == 0 || std::exchange(run.stop_hook_spent, true)) co_return true;
    const hook_output verdict = co_await ask_hooks(hook_event::stop, run.result.text);
    if (verdict.block) {
        options_.observer->on_notice("a Stop hook says to go on: " + *verdict.block);
        history_.append(runtime_message("A Stop hook says to go on: " + *verdict.block));
    }
    co_return !verdict.block && !(options_.wait_for_jobs && delivery_.has_news());
}

void agent_loop::send(std::string text, urgency when, std::vector<picture> pictures) {
    messages_.push(std::move(text), when, std::move(pictures));
    delivery_.wake();
    disturbed_.notify_all();
}

void agent_loop::stop_turn() {
    stopping_ = true;
    disturbed_.notify_all();
}

void agent_loop::begin_closing() {
    if (!std::exchange(closing_, true)) options_.observer->on_closing();
    delivery_.wake();
    disturbed_.notify_all();
}

void agent_loop::refuse_if_closing() const {
    if (closing_) throw error(errc::agent_closed, "the agent is closed");
}

awaitable<void> agent_loop::until_needed(std::span<const std::string> watched) {
    co_await first_of(messages_.until_urgent(), delivery_.until_attention_needed(watched));
}

awaitable<std::string> agent_loop::delegate(subagent_spec spec, std::string id) {
    if (parent_ != nullptr) throw error(errc::invalid_arguments, "a subagent cannot start another");
    return run_subagent({options_, shared_, usage_, *this}, std::move(spec), std::move(id));
}

}  // namespace whilst
