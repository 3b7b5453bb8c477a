#include "exit_status.hpp"
#include "frontends/interactive/session.hpp"

#include <whilst/text.hpp>

// The part of a session that starts, pauses and stops the agent's work.
namespace whilst::cli {

awaitable<void> session::converse() {
    // The first turn has work only in a conversation that goes on.
    bool has_work = true;
    for (;;) {
        if (focus_) {
            auto compaction = compact(*std::exchange(focus_, std::nullopt));
            co_await attend(task::compaction, std::move(compaction));
        } else if (has_work && !held_) {
            has_work = co_await attend(task::turn, take_turn());
        } else {
            const auto first = co_await first_of(until_work(), until_compaction_is_asked());
            has_work = first == 0;
        }
    }
}

// True if the work was paused for a compaction, and is to go on afterwards.
awaitable<bool> session::attend(task kind, awaitable<void> work) {
    task_ = kind;
    stop_task_ = false;
    const auto first = co_await first_of(std::move(work), until_task_must_end());
    task_ = task::none;
    activity_->reset();
    log().end_line();
    jobs_.wake();
    if (std::exchange(taking_back_, false)) settle_stop(kind);
    co_return first == 1 && !stop_task_;
}

awaitable<void> session::take_turn() {
    try {
        co_await worker_.async_run("");
    } catch (const std::exception& failure) {
        if (is_cancellation(std::current_exception())) throw;
        report(failure);
        // Other failures may leave their input queued, and would recur at once.
        const auto* known = dynamic_cast<const error*>(&failure);
        held_ = held_ || known == nullptr || (known->code() != errc::model_failed && known->code() != errc::turn_limit);
    }
}

awaitable<void> session::compact(std::string focus) {
    activity_->reset("compacting (Ctrl-C to cancel)");
    try {
        const bool compacted = co_await worker_.async_compact(std::move(focus));
        if (!compacted) log().entry(tone::quiet, "whilst:", "there is nothing to compact");
    } catch (const std::exception& failure) {
        if (is_cancellation(std::current_exception())) throw;
        report(failure);
    }
}

awaitable<void> session::until_work() {
    do {
        while (held_) co_await changed_.wait();
        co_await worker_.async_wait_for_work();
    } while (held_);
}

awaitable<void> session::until_compaction_is_asked() {
    while (!focus_) co_await changed_.wait();
}

// A turn that only waits for jobs loses nothing by a pause.
awaitable<void> session::until_task_must_end() {
    while (!stop_task_ && !(focus_ && activity_->is_waiting())) co_await changed_.wait();
}

void session::send(const std::string& text, urgency when) {
    constexpr std::size_t most_kept = 1024;
    if (!taking_back_) {
        worker_.send(text, when);
    } else if (sent_since_stop_.size() < most_kept) {
        sent_since_stop_.emplace_back(text, when);
    } else {
        throw usage_error("too many messages are waiting");
    }
    held_ = false;
    changed_.notify_all();
}

void session::ask_to_compact(const std::string& focus) {
    focus_ = focus;
    if (task_ != task::none && !activity_->is_waiting()) {
        log().entry(tone::quiet, "whilst:", "will compact when the model next stops");
    }
    changed_.notify_all();
}

bool session::interrupt() {
    if (quitting_) {
        stays_ = true;
    } else if (task_ == task::none || stop_task_) {
        return false;
    } else if (task_ == task::compaction) {
        focus_.reset();
        stop_task_ = true;
        log().entry(tone::urgent, "whilst:", "cancelled the compaction");
    } else {
        stop_turn();
    }
    changed_.notify_all();
    return true;
}

void session::stop_turn() {
    const bool has_jobs = !worker_.jobs().running().empty();
    log().entry(tone::urgent, "whilst:", has_jobs ? "stopped the turn; the jobs run on" : "stopped the turn");
    take_back();
}

void session::hold_model() {
    held_ = stop_task_ = true;
    focus_.reset();
    changed_.notify_all();
}

void session::stop_everything() {
    log().entry(tone::urgent, "whilst:", "stopping the turn and every job");
    take_back();
    hold_model();
    start(jobs_.cancel_all());
}

// Stops the work under way, and drops all that was waiting its turn.
void session::take_back() {
    if (std::exchange(focus_, std::nullopt)) log().entry(tone::urgent, "whilst:", "cancelled the compaction");
    if (task_ == task::none) return list_unsent();
    for (const auto& queued : std::exchange(sent_since_stop_, {})) say_unsent(queued.first);
    stop_task_ = taking_back_ = true;
    changed_.notify_all();
}

void session::settle_stop(task stopped) {
    const auto newer = std::exchange(sent_since_stop_, {});
    list_unsent();
    if (stopped == task::turn) {
        host_event event{.kind = "user_stopped", .quiet = true};
        event.fields["note"] =
            "The user stopped your turn. Do not resume that work unless they ask. If a job has news, only report it.";
        worker_.post(std::move(event));
    }
    for (const auto& [text, when] : newer) worker_.send(text, when);
}

void session::list_unsent() {
    for (const auto& text : worker_.withdraw()) say_unsent(text);
    for (const auto& queued : std::exchange(sent_since_stop_, {})) say_unsent(queued.first);
}

void session::say_unsent(const std::string& line) {
    log().entry(tone::urgent, "whilst:", "not sent: " + excerpt(text::mask(line, secrets_)));
}

}  // namespace whilst::cli
