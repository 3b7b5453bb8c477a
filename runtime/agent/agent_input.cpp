#include "runtime/agent/agent_loop.hpp"
#include "runtime/agent/system_prompt.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

constexpr std::size_t most_waiting_items = 1024;

}  // namespace

void agent_loop::accept(inbox_item item) {
    if (history_.has_delivered(item.id)) return refuse_if_closing();
    store_item(item);
    stashed_.erase(item.id);
    enqueue(std::move(item));
}

void agent_loop::stash(inbox_item message) {
    store_item(message);
    stashed_.insert(std::move(message.id));
}

void agent_loop::discard_stashed(const std::string& id) {
    if (stashed_.erase(id) > 0) discard(id);
}

void agent_loop::stash_prompt() {
    if (!prompt_ || stashed_.contains(prompt_->id)) return;
    inbox_.store(*prompt_);
    stashed_.insert(prompt_->id);
}

// Most prompts are in the history at once, and a file in the inbox would add a tenth to a short run. A kill within this
// time costs no more than one just before the run.
awaitable<void> agent_loop::stash_prompt_if_held_up() {
    constexpr duration longest_unstored{10};
    if (!prompt_) co_return;
    co_await first_of(disturbed_.until([this] { return !prompt_; }), options_.clock->sleep(longest_unstored));
    stash_prompt();
}

void agent_loop::discard_prompt() {
    if (const auto prompt = std::exchange(prompt_, std::nullopt)) discard_stashed(prompt->id);
}

/// Deals with a prompt that its run has not got into the history.
void agent_loop::settle_prompt() {
    if (closing_) {
        if (const auto failure = try_to([&] { stash_prompt(); }))
            tell_user(fmt::format("the prompt was not kept: {}", failure->what()));
    } else if (prompt_ && is_prompt_followed_) {
        // The messages that follow the prompt would make no sense without it. The next prompt comes after them all.
        stashed_.erase(prompt_->id);
        enqueue(*std::exchange(prompt_, std::nullopt));
        prompt_at_ = ++last_sent_at_;
    } else {
        discard_prompt();
    }
}

void agent_loop::store_item(inbox_item& item) {
    refuse_if_closing();
    const bool is_event = !item.kind.empty();
    if ((is_event ? delivery_.posted_count() : unread_messages()) >= most_waiting_items) {
        throw error(errc::inbox_full,
                    fmt::format("{} {} are already waiting", most_waiting_items, is_event ? "events" : "messages"));
    }
    // A message must not outlast the prompt that it follows.
    stash_prompt();
    // A clock that is coarse, or is set back, must not reorder what this process sends.
    item.at = last_sent_at_ = std::max(item.at, last_sent_at_ + 1);
    inbox_.store(item);
    is_prompt_followed_ = is_prompt_followed_ || !is_event;
}

void agent_loop::enqueue(inbox_item item) {
    if (!item.kind.empty()) return delivery_.post(std::move(item));
    messages_.push(std::move(item));
    delivery_.wake();
    disturbed_.notify_all();
}

void agent_loop::collect_inbox() {
    constexpr std::size_t most_shown = 10;
    std::size_t count = 0;
    for (inbox_item& item : inbox_.collect(user_teller())) {
        // An item from the future was sent before the clock was set back, and so before anything that is sent now.
        if (item.at > inbox_time()) item.at = opened_at_ - 1;
        // Nobody has typed these to this process, so nothing else shows the user what the model is about to act on.
        if (item.kind.empty() && ++count <= most_shown) {
            tell_user(fmt::format("{} goes to the model: {}",
                                  item.at < opened_at_ ? "an unread message" : "a message from elsewhere",
                                  text::one_line(text::head(item.text, 300))));
        }
        enqueue(std::move(item));
    }
    if (count > most_shown) tell_user(fmt::format("and so do {} more", count - most_shown));
}

awaitable<void> agent_loop::watch_inbox() {
    for (bool has_failed = false;;) {
        try {
            if (inbox_.has_unseen()) {
                co_await history_.load();
                collect_inbox();
            }
            has_failed = false;
        } catch (const error& failure) {
            // A run in flight must not fail because descriptors were short for a moment.
            if (failure.code() != errc::storage_error) throw;
            if (!std::exchange(has_failed, true)) tell_user(failure.what());
        }
        const bool must_poll = has_failed || inbox_.is_deaf();
        auto waiting = must_poll ? options_.clock->sleep(std::chrono::seconds(1)) : inbox_.until_posted();
        co_await std::move(waiting);
    }
}

void agent_loop::discard(const std::string& id) {
    if (const auto failure = try_to([&] { inbox_.discard(id); }))
        tell_user(fmt::format("a message that was taken back may still reach the model later: {}", failure->what()));
}

std::vector<std::string> agent_loop::withdraw() {
    discard_prompt();
    std::vector<std::string> texts;
    for (inbox_item& message : messages_.take_all()) {
        discard(message.id);
        texts.push_back(std::move(message.text));
    }
    return texts;
}

bool agent_loop::holds_deferred() const {
    return options_.wait_for_jobs && delivery_.pending_jobs() > 0;
}

bool agent_loop::has_user_input() const {
    return messages_.has(urgency::immediate) || (messages_.has(urgency::deferred) && !holds_deferred());
}

bool agent_loop::has_work() {
    return has_user_input() || messages_.has(urgency::interrupt) || delivery_.has_news();
}

awaitable<void> agent_loop::take_input(run_state& run) {
    if (run.prompt.empty() && !has_user_input() && !history_.awaits_reply() && !delivery_.has_news()) co_return;
    if (inbox_.is_cluttered()) sync();
    const bool is_new = !history_.system_prompt();
    const auto old_folder = follow_rename();
    if (is_new) co_await set_system_prompt();
    offer_tools();
    const bool has_waited_for_ends = history_.ends_delivered() > ends_at_last_input_;
    const bool had_news = co_await delivery_.deliver(turns_.compactor().room() / 2);
    ends_at_last_input_ = history_.ends_delivered();
    if (old_folder && !is_new) {
        const std::string news = fmt::format("the workspace {} has been renamed to {}", old_folder->native(),
                                             options_.storage.workspace.native());
        tell_user(news);
        history_.append(
            runtime_message("<update>\nWhilst you worked, " + news + ". Your tools work there.\n</update>"));
    }
    if (!is_new && (!has_briefed_ || !run.prompt.empty() || has_user_input())) {
        co_await update_briefings(options_, jobs(), history_);
    }
    has_briefed_ = true;
    if (options_.confinement) history_.note_mode(options_.confinement->mode());
    add_reminders();
    if (had_news || has_waited_for_ends || !holds_deferred()) messages_.release(urgency::deferred);
    if (!run.prompt.empty()) {
        // What an earlier process or a failed run left was said before the prompt.
        co_await take_messages(run, prompt_at_);
        co_await take_prompt(run);
    }
    co_await take_messages(run, std::numeric_limits<std::int64_t>::max());
}

awaitable<void> agent_loop::take_prompt(run_state& run) {
    const std::string id = prompt_ ? prompt_->id : "";
    inbox_item prompt{.id = id, .text = run.prompt};
    try {
        co_await add_user_message(std::move(prompt), run);
    } catch (const error& failure) {
        if (failure.code() == errc::hook_blocked) discard_prompt();
        throw;
    }
    stashed_.erase(id);
    prompt_.reset();
    run.prompt.clear();
    disturbed_.notify_all();
}

awaitable<void> agent_loop::take_messages(run_state& run, std::int64_t sent_before) {
    for (const inbox_item* next = nullptr; (next = messages_.first_ready()) != nullptr && next->at < sent_before;) {
        const std::string id = next->id;
        try {
            co_await add_user_message(*next, run);
        } catch (const error& failure) {
            if (failure.code() != errc::hook_blocked) throw;
            tell_user(failure.what());
            discard(id);
        }
        messages_.remove(id);
    }
}

awaitable<void> agent_loop::set_system_prompt() {
    options_.storage.make_state_folder();
    const built_prompt prompt = co_await build_system_prompt(options_, jobs());
    // In this order: a prompt that a kill had parted from its note would be told again, as updates.
    prompt.note_in(history_);
    history_.set_system_prompt(prompt.text);
}

awaitable<void> agent_loop::add_user_message(inbox_item message, run_state& run) {
    hook_input input{.event = hook_event::user_prompt_submit, .text = message.text};
    const hook_output verdict = co_await run_hooks(std::move(input));
    // A stop has taken this message back, and any that is queued now is for the next run. Wait to be cancelled.
    while (stopping_) co_await disturbed_.wait();
    if (verdict.block) throw error(errc::hook_blocked, "a hook refused the message: " + *verdict.block);

    if (changes_) changes_->on_message(text::mask(message.text, options_.secrets));
    std::vector<history_entry> entries(1);
    entries.front().message.text = std::move(message.text);
    entries.front().message.pictures = std::move(message.pictures);
    if (!message.id.empty()) entries.front().delivers.push_back(std::move(message.id));
    if (!verdict.additional_context.empty()) entries.push_back(runtime_message(verdict.additional_context));
    history_.append(std::move(entries));
    run.turns = 0;
    run.malformed_in_a_row = 0;
    run.failures = {};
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

}  // namespace whilst
