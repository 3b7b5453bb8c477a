#include "frontends/interactive/session.hpp"

#include "exit_status.hpp"
#include "frontends/interactive/history_file.hpp"
#include "frontends/interactive/slash_commands.hpp"
#include "terminal/approval.hpp"
#include "terminal/input.hpp"
#include "terminal/layout.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

namespace whilst::cli {
namespace {

awaitable<void> keep_answer(awaitable<std::string> asking, std::string& answer) {
    answer = co_await std::move(asking);
}

}  // namespace

session::session(const asio::any_io_executor& executor, live_screen& screen, agent_options options, bool keeps_jobs)
    : screen_(screen),
      place_(options.storage.resolved()),
      secrets_(options.secrets),
      keeps_jobs_(keeps_jobs),
      activity_(std::make_shared<activity>(screen, std::bind_front(&session::notice_change, this))),
      input_(executor, screen, key_handlers()),
      worker_(executor, connect(std::move(options))),
      jobs_(worker_, screen, place_, secrets_),
      errands_(executor),
      changed_(executor) {}

agent_options session::connect(agent_options options) {
    options.observer = activity_;
    if (!options.approver) options.approver = std::bind_front(&session::approve, this);
    return options;
}

void session::notice_change() {
    jobs_.wake();
    changed_.notify_all();
}

input_area::handlers session::key_handlers() {
    const auto promote = [this] {
        if (!worker_.jobs().promote()) log().entry(tone::quiet, "whilst:", "no foreground command can become a job");
    };
    return {.on_line = std::bind_front(&session::take_line, this),
            .on_interrupt = std::bind_front(&session::interrupt, this),
            .on_background = promote,
            .on_end_of_input = std::bind_front(&session::quit, this)};
}

awaitable<approval> session::approve(const approval_request& request) {
    question asked{.text = question_about(request), .hint = fmt::format("[y/n/a] (a: {})", meaning_of_always(request))};
    asked.answers = {"yes", "no", "always"};
    asked.introduce = [this, &request] { show_preview(log(), request); };
    activity_->set_asking(true);
    const auto answer = co_await input_.ask(std::move(asked));
    activity_->set_asking(false);
    co_return decision_from(answer, request);
}

awaitable<void> session::run() {
    try {
        for (const auto& line : load_typed_lines(place_)) input_.editor().remember(line);
    } catch (const error& failure) {
        report(failure);
    }
    start(jobs_.keep_status());
    std::exception_ptr failure;
    try {
        co_await first_of(converse(), until_ended());
    } catch (...) {
        failure = std::current_exception();
    }
    co_await ignore_cancellation();
    errands_.cancel();
    co_await errands_.join();
    if (failure) std::rethrow_exception(failure);
}

awaitable<void> session::until_set(const bool& flag) {
    while (!flag) co_await changed_.wait();
}

awaitable<void> session::until_ended() {
    while (!ending_) co_await changed_.wait();
}

void session::start(awaitable<void> errand) {
    constexpr std::size_t most_errands = 64;
    if (errands_.size() >= most_errands) throw usage_error("too many commands are under way");
    if (!ending_) errands_.spawn(reporting_failure(std::move(errand)));
}

awaitable<void> session::reporting_failure(awaitable<void> work) {
    try {
        co_await std::move(work);
    } catch (const std::exception& failure) {
        if (!is_cancellation(std::current_exception())) report(failure);
    }
}

void session::take_line(const std::string& line) {
    if (trimmed(line).empty() || ending_) return;
    const auto masked = text::mask(line, secrets_);
    log().end_line();
    log().lines("> " + masked, tone::strong);
    input_.editor().remember(masked);
    try {
        if (!obey_slash_command(*this, line)) send(line, urgency::immediate);
    } catch (const error& failure) {
        report(failure);
    }
    try {
        store_typed_line(place_, masked);
    } catch (const error& failure) {
        report(failure);
    }
}

void session::quit() {
    if (ending_ || std::exchange(quitting_, true)) return;
    // The question about the jobs would have to wait for this one.
    if (activity_->is_asking() && !stop_task_) stop_turn();
    errands_.spawn(settle_jobs());
}

awaitable<void> session::settle_jobs() {
    const auto count = worker_.jobs().running().size();
    std::string answer = keeps_jobs_ ? "yes" : "no";
    if (count > 0 && !keeps_jobs_) {
        question asked{.text = fmt::format("Keep {} running?", layout_count(count, "job")),
                       .hint = "[y/n] (Ctrl-C: stay)"};
        asked.answers = {"yes", "no"};
        answer.clear();
        stays_ = false;
        co_await first_of(keep_answer(input_.ask(std::move(asked)), answer), until_set(stays_));
    }
    if (answer.empty()) {
        quitting_ = false;
        co_return;
    }
    hold_model();
    // Closing alone would spare the jobs that were taken over from an earlier process.
    if (answer == "no") co_await reporting_failure(jobs_.cancel_all());
    ending_ = answer == "yes" ? close_mode::detach : close_mode::cancel;
    changed_.notify_all();
}

void session::report(const std::exception& failure) {
    log().entry(tone::bad, "whilst:", text::mask(failure.what(), secrets_));
}

}  // namespace whilst::cli
