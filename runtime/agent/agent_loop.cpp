#include "runtime/agent/agent_loop.hpp"

#include "runtime/agent/event_text.hpp"
#include "runtime/agent/subagent.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

namespace whilst {
namespace {

// A power cut takes only the latest records, so if these are whole the older ones are too.
constexpr std::size_t records_checked_on_resume = 64;

// Whilst it waits in the queue a job does not keep its agent alive. Once it runs it may use the agent, and so does.
awaitable<std::string> work_as_kind(std::weak_ptr<agent_loop> owner, std::shared_ptr<job_kind> kind, job_output& log) {
    const auto agent = owner.lock();
    if (!agent) throw error(errc::background_execution_error, "the job's agent has gone");
    const subagent_runner subagents = std::bind_front(run_subagent_job, std::ref(*agent));
    co_return co_await kind->run(log, subagents);
}

}  // namespace

agent_loop::agent_loop(const workspace& home, agent_options given, history past, agent_loop* parent, std::string name)
    : guest(home, std::move(given), std::move(past), parent),
      usage_(parent != nullptr ? parent->usage_ : own_usage_),
      name_(std::move(name)),
      tools_(std::make_shared<tool_set>(options_.tools)),
      inbox_(home.get_executor(), options_.storage, history_, options_.secrets),
      messages_(home.get_executor()),
      delivery_(*this),
      reply_(*this),
      calls_(*this, reply_),
      turns_(*this, reply_, usage_),
      disturbed_(home.get_executor()),
      changes_(options_.checkpoints ? options_.checkpoints->recorder_for(jobs(), user_teller()) : nullptr) {
    listener().on_start = std::bind_front(&agent_loop::on_job_start, this);
    listener().on_notice = std::bind_front(&delivery::on_notice, &delivery_);
    listener().work_for = std::bind_front(&agent_loop::work_for, this);
}

awaitable<run_result> agent_loop::run(std::string prompt) {
    // A subagent's task is stored in its job.
    if (!prompt.empty() && is_root()) prompt_ = {.id = store::random_uuid(), .at = prompt_at_, .text = prompt};
    is_prompt_followed_ = false;
    run_result result;
    auto turns = alongside(assign(result, take_turns(std::move(prompt))), stash_prompt_if_held_up());
    if (changes_) turns = alongside(std::move(turns), changes_->work_ahead());
    co_await finally(alongside(std::move(turns), watch_inbox()), end_run());
    co_return result;
}

awaitable<void> agent_loop::end_run() {
    settle_prompt();
    if (changes_) co_await changes_->on_end();
}

awaitable<run_result> agent_loop::take_turns(std::string prompt) {
    run_state state;
    state.prompt = std::move(prompt);
    stopping_ = false;
    do {
        if (messages_.has(urgency::interrupt)) {
            co_await resume();
            co_await jobs().async_cancel_all();
            messages_.release(urgency::interrupt);
        }
        if (!closing_ && !stopping_) co_await first_of(work(state), until_disturbed());
        state.result.stopped = stopping_;
        if (stopping_) co_await record_stop();
        refuse_if_closing();
    } while (!stopping_ && (messages_.has(urgency::interrupt) || has_user_input()));
    co_return std::move(state.result);
}

awaitable<void> agent_loop::until_disturbed() {
    while (!messages_.has(urgency::interrupt) && !closing_ && !stopping_) co_await disturbed_.wait();
}

awaitable<void> agent_loop::work(run_state& run) {
    // Until its first suspension, `first_of` could not pass on a cancellation made by one of the host's callbacks.
    co_await yield();
    const bool is_first = !has_resumed_;
    co_await resume();
    if (messages_.has(urgency::interrupt)) co_return;
    if (is_first && history_.is_stopped() && run.prompt.empty() && !has_user_input()) {
        tell_user("the last turn was stopped, so it goes on only with a new message");
    }
    while (!stopping_) {
        co_await take_input(run);
        if (history_.awaits_reply()) {
            co_await take_turn(run);
            const bool model_stopped = !history_.awaits_reply();
            if (!model_stopped || options_.wait_for_jobs || has_user_input()) continue;
        }
        sync();
        if (options_.wait_for_jobs && (delivery_.has_news() || has_user_input())) continue;
        if (options_.wait_for_jobs && delivery_.pending_jobs() > 0) {
            co_await wait_for_jobs(run);
            continue;
        }
        const bool done = co_await may_stop(run);
        if (done) co_return co_await rest();
    }
}

// News may come whilst the tree is saved, so the first call does not sleep.
awaitable<void> agent_loop::wait_for_jobs(run_state& run) {
    if (!std::exchange(run.waiting, true)) {
        options_.observer->on_waiting(delivery_.pending_jobs());
        co_return co_await rest();
    }
    delivery_.throw_if_all_unreachable();
    co_await delivery_.sleep();
}

awaitable<void> agent_loop::rest() {
    if (changes_) co_await changes_->on_rest();
}

awaitable<void> agent_loop::take_turn(run_state& run) {
    throw_if_halted();
    run.waiting = false;
    const auto tools = offer_tools();
    std::exception_ptr failure;
    bool had_calls = false;
    reply_.reset();
    if (changes_) changes_->on_request();
    co_await alongside(answer_calls(tools, had_calls), receive_reply(run, *tools, failure));
    turns_.close_cut_reply();
    if (const std::string started = failure && had_calls ? calls_.names_of_started() : ""; !started.empty())
        tell_user("these calls had begun before the reply failed: " + started);
    if (failure) std::rethrow_exception(failure);
    throw_if_halted();
    if (had_calls) turns_.check_for_repeats(run);
}

/// A failure is kept until the calls that are running have their results.
awaitable<void> agent_loop::receive_reply(run_state& run, const tool_set& tools, std::exception_ptr& failure) {
    co_await yield();  // As in `work`.
    try {
        co_await turns_.take(run, tools, delivery_.pending_jobs() > 0);
        co_return reply_.end();
    } catch (...) {
        failure = std::current_exception();
    }
    reply_.abandon();
    if (halt_) failure = nullptr;
}

awaitable<void> agent_loop::answer_calls(std::shared_ptr<const tool_set> tools, bool& had_calls) {
    // A log can expire once the model has answered what it held.
    const std::uint64_t answered_growth = log_growth();
    while (!reply_.is_over() && !reply_.has_calls()) co_await reply_.changed();
    had_calls = !reply_.waiting().empty() || history_.has_open_calls();
    if (!had_calls && reply_.is_abandoned()) co_return;
    release_logs(answered_growth);
    // The calls that follow may add as much again, so they wait for room.
    if (shared().expiry.has_outgrown()) co_await shared().expiry.run_if_due();
    if (had_calls) co_await calls_.run(std::move(tools));
}

awaitable<void> agent_loop::repair() {
    co_await calls_.repair(tools_);
    turns_.close_cut_reply();
}

void agent_loop::on_hook_stop(const std::string& reason) {
    halt(error(errc::hook_blocked, "a hook stopped the run: " + reason));
}

/// Nothing more starts, and the run fails once the calls that are running have ended.
void agent_loop::halt(const error& why) {
    halt_ = why;
    reply_.abandon();
}

awaitable<void> agent_loop::pass_halt_to(agent_loop& subagent) {
    co_await reply_.until_abandoned();
    subagent.halt(halt_.value_or(error(errc::interrupted, "the reply that called it has failed")));
}

void agent_loop::throw_if_halted() {
    if (auto why = std::exchange(halt_, std::nullopt)) throw std::move(*why);
}

void agent_loop::sync() {
    history_.sync();
    inbox_.clear_delivered();
}

/// Picks up from wherever the last run, in this process or another, was stopped.
awaitable<void> agent_loop::resume() {
    co_await history_.load();
    const bool was_in_command = !has_resumed_ && calls_.has_open_command(*tools_);
    co_await repair();
    if (inbox_.has_unseen()) collect_inbox();
    if (has_resumed_) co_return;
    if (is_root()) sandbox().resume(history_.undelivered_jobs(), was_in_command, options().storage.workspace);
    co_await shared().engine->recovery.rebuild_if_behind(history_.id(),
                                                         history_.latest_ended_jobs(records_checked_on_resume));
    co_await delivery_.adopt_jobs();
    sandbox().check();
    ends_at_last_input_ = history_.ends_delivered();
    has_resumed_ = true;
}

awaitable<void> agent_loop::record_stop() {
    co_await history_.load();
    co_await repair();
    halt_.reset();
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
    co_await first_of(halve_history(std::move(focus), compacted), alongside(until_disturbed(), watch_inbox()));
    refuse_if_closing();
    co_return compacted;
}

awaitable<void> agent_loop::halve_history(std::string focus, bool& compacted) {
    co_await resume();
    offer_tools();
    if (history_.messages().empty()) co_return;
    compacted = co_await turns_.compactor().compact(compactor::reason::asked_for, std::move(focus));
    history_.sync();
}

/// The tools as they are now, which the compactor leaves room for.
std::shared_ptr<const tool_set> agent_loop::offer_tools() {
    turns_.compactor().set_tools(tools_);
    return tools_;
}

/// Asks the Stop hooks, which may send the model back to work once for each user message.
awaitable<bool> agent_loop::may_stop(run_state& run) {
    if (run.turns == 0 || std::exchange(run.stop_hook_spent, true)) co_return true;
    hook_input input{.event = hook_event::stop, .text = run.result.text};
    const hook_output verdict = co_await run_hooks(std::move(input));
    if (verdict.block) {
        tell_user("a Stop hook says to go on: " + *verdict.block);
        history_.append(runtime_message("A Stop hook says to go on: " + *verdict.block));
    }
    co_return !verdict.block && !(options_.wait_for_jobs && delivery_.has_news());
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
    co_await first_of(until_urgent_news(watched), reply_.until_abandoned());
}

awaitable<void> agent_loop::until_urgent_news(std::span<const std::string> watched) {
    co_await first_of(messages_.until_urgent(), delivery_.until_attention_needed(watched));
}

awaitable<bool> agent_loop::until_worth_waking(std::span<const std::string> watched) {
    auto news = alongside(until_news_or_renewal(watched), announce_wait(watched));
    const std::size_t first = co_await first_of(std::move(news), wait_briefly_for_others(watched));
    co_return first == 1;
}

awaitable<void> agent_loop::until_news_or_renewal(std::span<const std::string> watched) {
    const auto cache_time = turns_.time_to_keep_cache();
    auto renewal = cache_time ? options_.clock->sleep(*cache_time) : until_cancelled();
    co_await first_of(delivery_.until_other_news(watched), std::move(renewal));
}

/// A wait that turns out to be its reply's last call is as good as a stop.
awaitable<void> agent_loop::announce_wait(std::span<const std::string> watched) {
    while (!reply_.is_over()) co_await reply_.changed();
    if (history_.open_call_count() != 1 || !options_.wait_for_jobs || !delivery_.awaits_any(watched)) co_return;
    options_.observer->on_waiting(delivery_.pending_jobs());
    if (!changes_) co_return;
    // A short wait is like a command in the foreground. In a long one, the user turns to work of their own.
    co_await options_.clock->sleep(std::chrono::seconds(10));
    co_await changes_->on_rest();
}

/// A run waits without a limit only for jobs that it would also sleep for.
awaitable<void> agent_loop::wait_briefly_for_others(std::span<const std::string> watched) {
    if (options_.wait_for_jobs) co_await delivery_.until_none_awaited(watched);
    co_await options_.clock->sleep(brief_wait);
}

awaitable<std::string> agent_loop::delegate(subagent_spec spec, open_call call) {
    return run_subagent(*this, std::move(spec), std::move(call));
}

std::shared_ptr<job_kind> agent_loop::kind_of(const job_spec& spec) {
    for (const auto& one : tools_->all()) {
        const auto& kind = one->jobs.kind;
        if (kind && kind->name() == spec.kind && (one->spec.name == spec.tool_name || one->redirect)) return kind;
    }
    return nullptr;
}

std::shared_ptr<const job_work> agent_loop::work_for(const job_spec& spec) {
    auto kind = kind_of(spec);
    if (!kind) return nullptr;
    return std::make_shared<job_work>(job_work{std::bind_front(work_as_kind, weak_from_this(), std::move(kind)), true});
}

void agent_loop::on_job_start(const job_record& job) {
    if (changes_) changes_->on_job_start(job);
    delivery_.on_start(job);
}

void agent_loop::on_job_end(const job_record& job) {
    if (changes_) changes_->on_job_end(job);
    if (const auto kind = kind_of(job.spec)) kind->on_end(job);
    delivery_.on_end(job);
}

awaitable<void> agent_loop::close(close_mode mode) {
    try {
        if (!std::exchange(is_closed_, true)) {
            // No later process could learn the result of a call that ended beside one that was cut short.
            if (calls_.holds_results()) co_await repair();
            history_.finish(options_.confinement ? std::optional(options_.confinement->mode()) : std::nullopt);
            delivery_.acknowledge_unstored();
            inbox_.clear_delivered();
        }
    } catch (const error& failure) {
        tell_user(failure.what());
    }
    co_await leave(mode);
    // The jobs that the close has stopped can change nothing more.
    if (changes_) co_await changes_->on_end();
    // If this fails, only an empty log or inbox is left behind.
    if (try_to([&] { history_.close(inbox_.close()); })) history_.close();
}

}  // namespace whilst
