#include "frontends/interactive/conversation_view.hpp"

#include "exit_status.hpp"
#include "frontends/interactive/history_file.hpp"
#include "frontends/interactive/slash_commands.hpp"
#include "terminal/approval.hpp"
#include "terminal/input.hpp"
#include "terminal/layout.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::cli {

conversation_view::conversation_view(const asio::any_io_executor& executor, live_screen& screen, agent_options options,
                                     bool keeps_jobs)
    : screen_(screen),
      place_(options.storage.resolved()),
      secrets_(options.secrets),
      keeps_jobs_(keeps_jobs),
      timeline_(screen.log()),
      activity_(screen),
      input_(executor, screen, key_handlers()),
      session_(executor, std::move(options)),
      events_(session_, *this, std::bind_front(&conversation_view::approve, this)),
      jobs_(worker(), screen, place_, secrets_),
      errands_(executor),
      changed_(executor) {}

input_area::handlers conversation_view::key_handlers() {
    const auto promote = [this] {
        if (!worker().jobs().promote()) log().entry(tone::quiet, "whilst:", "no foreground command can become a job");
    };
    return {.on_line = std::bind_front(&conversation_view::take_line, this),
            .on_interrupt = std::bind_front(&conversation_view::interrupt, this),
            .on_background = promote,
            .on_end_of_input = std::bind_front(&conversation_view::quit, this)};
}

void conversation_view::show(const session_event& event) {
    activity_.follow(event);
    if (!std::holds_alternative<events::waiting>(event.what)) timeline_.show(event);
    if (const auto* failed = std::get_if<events::failed>(&event.what)) {
        report(failed->message);
    } else if (const auto* unsent = std::get_if<events::unsent>(&event.what)) {
        log().entry(tone::urgent, "whilst:", "not sent: " + excerpt(text::mask(unsent->text, secrets_)));
    } else if (const auto* task = std::get_if<events::task_changed>(&event.what)) {
        log().end_line();
        is_stopping_ = is_stopping_ && task->now != session_task::none;
        awaits_compaction_ = awaits_compaction_ && task->now != session_task::compaction;
        changed_.notify_all();
    }
    // Jobs that are taken over from an earlier process have no start, so any event may mean a change.
    if (!std::holds_alternative<events::text>(event.what)) jobs_.wake();
}

void conversation_view::show_the_rest() {
    session_.submit(commands::stop{});
    events_.flush();
}

awaitable<approval> conversation_view::approve(const approval_request& request) {
    question asked{.text = question_about(request), .hint = fmt::format("[y/n/a] (a: {})", meaning_of_always(request))};
    asked.answers = {"yes", "no", "always"};
    asked.introduce = [this, &request] { show_preview(log(), request); };
    const auto answer = co_await input_.ask(std::move(asked));
    co_return decision_from(answer, request);
}

awaitable<void> conversation_view::run() {
    try {
        for (const auto& line : load_typed_lines(place_)) input_.editor().remember(line);
    } catch (const error& failure) {
        report(failure.what());
    }
    start(jobs_.keep_status());
    start(events_.run());
    run_result unused;
    co_await finally(alongside(until_ended(), assign(unused, session_.async_run(""))), errands_.stop());
}

awaitable<void> conversation_view::until_set(const bool& flag) {
    while (!flag) co_await changed_.wait();
}

// A stop that is under way must reach the conversation first.
awaitable<void> conversation_view::until_ended() {
    while (!ending_ || is_stopping_) co_await changed_.wait();
}

void conversation_view::start(awaitable<void> errand) {
    constexpr std::size_t most_errands = 64;
    if (errands_.size() >= most_errands) throw usage_error("too many commands are under way");
    if (!ending_) errands_.spawn(reporting_failure(std::move(errand)));
}

awaitable<void> conversation_view::reporting_failure(awaitable<void> work) {
    try {
        co_await std::move(work);
    } catch (const std::exception& failure) {
        if (!is_cancellation(std::current_exception())) report(failure.what());
    }
}

void conversation_view::take_line(const std::string& line) {
    if (trimmed(line).empty() || ending_) return;
    const auto masked = text::mask(line, secrets_);
    log().end_line();
    log().lines("> " + masked, tone::strong);
    input_.editor().remember(masked);
    try {
        if (!obey_slash_command(*this, line)) send(line, urgency::immediate);
    } catch (const error& failure) {
        report(failure.what());
    }
    try {
        store_typed_line(place_, masked);
    } catch (const error& failure) {
        report(failure.what());
    }
}

void conversation_view::ask_to_compact(const std::string& focus) {
    if (session_.task() != session_task::none && !activity_.is_waiting()) {
        log().entry(tone::quiet, "whilst:", "will compact when the model next stops");
    }
    awaits_compaction_ = true;
    session_.submit(commands::compact{focus});
}

bool conversation_view::interrupt() {
    if (quitting_) {
        stays_ = true;
        changed_.notify_all();
    } else if (session_.task() == session_task::none || is_stopping_) {
        return false;
    } else if (session_.task() == session_task::compaction) {
        stop(false);
    } else {
        stop_turn();
    }
    return true;
}

void conversation_view::stop_turn() {
    const bool has_jobs = !worker().jobs().running().empty();
    log().entry(tone::urgent, "whilst:", has_jobs ? "stopped the turn; the jobs run on" : "stopped the turn");
    stop(false);
}

void conversation_view::stop(bool holds) {
    if (std::exchange(awaits_compaction_, false) || session_.task() == session_task::compaction) {
        log().entry(tone::urgent, "whilst:", "cancelled the compaction");
    }
    is_stopping_ = session_.task() != session_task::none;
    session_.submit(commands::stop{holds});
}

void conversation_view::stop_everything() {
    log().entry(tone::urgent, "whilst:", "stopping the turn and every job");
    stop(true);
    start(worker().jobs().async_cancel_all());
}

void conversation_view::quit() {
    if (ending_ || std::exchange(quitting_, true)) return;
    // The question about the jobs would have to wait for this one.
    if (activity_.is_asking() && !is_stopping_) stop_turn();
    errands_.spawn(ask_about_jobs());
}

awaitable<void> conversation_view::ask_about_jobs() {
    const auto count = worker().jobs().running().size();
    std::string answer = keeps_jobs_ ? "yes" : "no";
    if (count > 0 && !keeps_jobs_) {
        question asked{.text = fmt::format("Keep {} running?", layout_count(count, "job")),
                       .hint = "[y/n] (Ctrl-C: stay)"};
        asked.answers = {"yes", "no"};
        answer.clear();
        stays_ = false;
        co_await first_of(assign(answer, input_.ask(std::move(asked))), until_set(stays_));
    }
    if (answer.empty()) {
        quitting_ = false;
        co_return;
    }
    // Leaving a turn that only waits for jobs does not call it off: --continue takes it up again.
    if (session_.task() == session_task::turn && !activity_.is_waiting() && !is_stopping_) stop(true);
    session_.submit(commands::pause{});
    // Closing alone would spare the jobs that were taken over from an earlier process.
    if (answer == "no") co_await reporting_failure(worker().jobs().async_cancel_all());
    ending_ = answer == "yes" ? close_mode::detach : close_mode::cancel;
    changed_.notify_all();
}

void conversation_view::report(std::string_view failure) {
    log().entry(tone::bad, "whilst:", text::mask(std::string(failure), secrets_));
}

}  // namespace whilst::cli
