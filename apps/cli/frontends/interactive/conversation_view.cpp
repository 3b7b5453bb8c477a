#include "apps/cli/frontends/interactive/conversation_view.hpp"

#include "apps/cli/exit_status.hpp"
#include "apps/cli/frontends/interactive/history_file.hpp"
#include "apps/cli/frontends/interactive/mentions.hpp"
#include "apps/cli/frontends/interactive/own_command.hpp"
#include "apps/cli/frontends/interactive/slash_commands.hpp"
#include "apps/cli/frontends/interactive/status_line.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "runtime/policy/approvals.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::cli {

conversation_view::conversation_view(const asio::any_io_executor& executor, live_screen& screen,
                                     assembled_agent assembled, bool keeps_jobs)
    : screen_(screen),
      keeps_jobs_(keeps_jobs),
      chat_(screen),
      activity_(executor, screen),
      input_(executor, screen, key_handlers()),
      controls_(std::move(assembled), input_, screen.log()),
      place_(controls_.options().storage),
      secrets_(controls_.options().secrets),
      session_(executor, controls_.options()),
      events_(session_, *this, std::bind_front(&conversation_view::approve, this)),
      jobs_(worker(), screen, secrets_),
      errands_(executor),
      own_commands_(executor),
      changed_(executor) {
    screen.set_source(live_screen::part::status, [this](std::size_t, std::size_t) {
        return std::vector(1, status_line(controls_.options(), controls_.model_name(), last_usage_, worker().usage()));
    });
}

input_area::handlers conversation_view::key_handlers() {
    const auto promote = [this] {
        if (!worker().jobs().promote()) log().entry(tone::quiet, "whilst:", "no foreground command can become a job");
    };
    return {.on_line = std::bind_front(&conversation_view::take_line, this),
            .on_interrupt = std::bind_front(&conversation_view::interrupt, this),
            .on_end_of_input = [this] { leave(); },
            .completions = std::bind_front(completions_of, std::ref(*this)),
            .shortcuts = {{"\x02", promote},
                          {"\x0f", [this] { chat_.show_the_whole(); }},
                          {"\x14", [this] { start(jobs_.open_menu(input_)); }},
                          {"\x1b[Z", [this] { controls_.next_mode(); }}}};
}

void conversation_view::show(const session_event& event) {
    constexpr std::int64_t long_work_ms = 10'000;
    activity_.follow(event);
    chat_.show(event);
    if (const auto* reply = std::get_if<events::reply>(&event.what); reply != nullptr && event.subagent.empty())
        last_usage_ = reply->usage;
    if (const auto* ended = std::get_if<events::job_ended>(&event.what)) jobs_.note_end(ended->job);
    if (const auto* failed = std::get_if<events::failed>(&event.what)) {
        report(failed->message);
    } else if (const auto* unsent = std::get_if<events::unsent>(&event.what)) {
        log().entry(tone::urgent, "whilst:", "not sent: " + excerpt(text::mask(unsent->text, secrets_)));
    } else if (const auto* task = std::get_if<events::task_changed>(&event.what)) {
        input_.end_turn();
        if (task->now != session_task::none) turn_began_at_ = unix_time();
        if (task->now == session_task::none && !is_stopping_ && unix_time() > turn_began_at_ + long_work_ms)
            screen_.call_user("has finished");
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
    question asked{.text = question_about(request), .hint = "[y/n/a]", .help = other_answers(request)};
    asked.answers = {"yes", "no", "always", "save"};
    if (!prefixes_of(request).empty()) asked.answers.emplace_back("prefix");
    asked.introduce = [this, &request] { show_preview(log(), request); };
    const auto answer = co_await input_.ask(std::move(asked));
    co_return decision_from(answer, request);
}

awaitable<void> conversation_view::run(std::string first_message) {
    try {
        for (const auto& line : load_typed_lines(place_)) input_.editor().remember(line);
    } catch (const error& failure) {
        report(failure.what());
    }
    start(screen_.keep_drawn());
    start(jobs_.keep_status());
    start(activity_.keep_tail(worker(), secrets_));
    start(events_.run());
    co_await finally(finally(alongside(until_ended(), open(std::move(first_message))), own_commands_.stop()),
                     errands_.stop());
}

awaitable<void> conversation_view::open(std::string first_message) {
    if (has_conversation(place_, worker().conversation_id())) {
        const transcript past = co_await read_conversation(place_, worker().conversation_id());
        chat_.show_history(past.messages);
    }
    co_await reporting_failure(controls_.settle_mode());
    log().entry(tone::quiet, "whilst:", "type a message, or /help");
    take_line(first_message);
    co_await session_.async_run("");
}

awaitable<void> conversation_view::undo() {
    session_.submit(commands::pause{});
    co_await controls_.undo(worker().jobs());
}

awaitable<void> conversation_view::resume(std::string name) {
    std::string chosen = co_await controls_.choose_conversation(std::move(name), worker().conversation_id());
    if (!chosen.empty()) leave(std::move(chosen));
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
    if (errands_.size() >= most_errands) return report("too many commands are under way");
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
    constexpr std::size_t most_held = 64;
    if (next_ && !trimmed(line).empty() && message_for_next_.size() < message_limit) {
        message_for_next_ += (message_for_next_.empty() ? "" : "\n") + line;
        return;
    }
    if (trimmed(line).empty() || ending_) return;
    const auto masked = text::mask(line, secrets_);
    chat_.show_message(masked);
    input_.editor().remember(masked);
    if (is_slash_command(line) || (held_lines_.empty() && !line.starts_with('!'))) {
        obey(line);
    } else if (held_lines_.size() >= most_held) {
        report("too many lines are waiting for your command");
    } else {
        held_lines_.push_back(line);
        if (held_lines_.size() == 1) own_commands_.spawn(run_own_commands());
    }
    try {
        store_typed_line(place_, masked);
    } catch (const error& failure) {
        report(failure.what());
    }
}

void conversation_view::obey(const std::string& line) {
    try {
        if (!obey_slash_command(*this, line)) send(line, urgency::immediate);
    } catch (const error& failure) {
        report(failure.what());
    }
}

void conversation_view::send(const std::string& text, urgency when, const std::string& appendix) {
    const problem_handler say = [this](std::string_view line) { log().entry(tone::quiet, "whilst:", line); };
    for (host_event& file : attach_mentions(text, controls_.options(), say)) worker().post(std::move(file));
    session_.submit(commands::send{text + appendix, when});
}

// A message waits for the commands before it, so that the model sees their output with it.
awaitable<void> conversation_view::run_own_commands() {
    std::function<void()> drop_the_rest = [this] {
        activity_.set_own_command("");
        for (const std::string& line : std::exchange(held_lines_, {}))
            log().entry(tone::urgent, "whilst:",
                        (line.starts_with('!') ? "stopped: " : "not sent: ") + excerpt(text::mask(line, secrets_)));
    };
    co_await finally(obey_held_lines(), std::move(drop_the_rest));
}

awaitable<void> conversation_view::obey_held_lines() {
    for (; !held_lines_.empty(); held_lines_.pop_front()) {
        const std::string line = held_lines_.front();
        if (!line.starts_with('!')) {
            obey(line);
            continue;
        }
        activity_.set_own_command(text::mask(line.substr(1), secrets_));
        co_await reporting_failure(run_own_command(worker(), chat_, line.substr(1)));
        co_await throw_if_cancelled();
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
    if (jobs_.stop_following()) return true;
    if (!held_lines_.empty()) {
        own_commands_.cancel();
    } else if (quitting_) {
        stays_ = true;
        changed_.notify_all();
    } else if (session_.task() == session_task::none || is_stopping_) {
        return input_.dismiss_question();
    } else if (session_.task() == session_task::compaction) {
        stop(false);
    } else {
        stop_turn();
    }
    return true;
}

void conversation_view::stop_turn() {
    const bool has_jobs = !worker().jobs().running().empty();
    chat_.end_prose();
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

void conversation_view::leave(std::optional<std::string> next) {
    if (ending_ || std::exchange(quitting_, true)) return;
    next_ = std::move(next);
    // The question about the jobs would have to wait for this one.
    if (activity_.is_asking() && !is_stopping_) stop_turn();
    input_.dismiss_question();
    errands_.spawn(ask_about_jobs());
}

awaitable<void> conversation_view::ask_about_jobs() {
    const auto count = worker().jobs().running().size();
    std::string answer = keeps_jobs_ ? "yes" : "no";
    if (count > 0 && !keeps_jobs_) {
        question asked{.text = fmt::format("Keep {} running?", layout_count(count, "job")),
                       .help = "Ctrl-C: stay",
                       .is_expected = true};
        asked.answers = {"yes", "no"};
        answer.clear();
        stays_ = false;
        co_await first_of(assign(answer, input_.ask(std::move(asked))), until_set(stays_));
    }
    if (answer.empty()) {
        quitting_ = false;
        next_.reset();
        take_line(std::exchange(message_for_next_, {}));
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
