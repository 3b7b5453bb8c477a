#include "apps/cli/frontends/interactive/conversation_view.hpp"

#include "apps/cli/frontends/interactive/history_file.hpp"
#include "apps/cli/frontends/interactive/mentions.hpp"
#include "apps/cli/frontends/interactive/slash_commands.hpp"
#include "apps/cli/frontends/job_layout.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "runtime/policy/approvals.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string round_count(std::uint64_t count) {
    if (count >= 1'000'000) return fmt::format("{:.1f}M", static_cast<double>(count) / 1e6);
    return count >= 10'000 ? fmt::format("{}k", count / 1000) : std::to_string(count);
}

/// The mode, the model, how full the window was at the last request, and what has been used.
styled_text status_line(session_owner& owner, const token_usage& last) {
    const agent_options& agent = owner.options();
    const token_usage total = owner.usage();
    const mode now = agent.confinement->mode();
    std::string rest = fmt::format("{} · {}", agent.approver ? " --yes" : "", owner.provider().model);
    if (last.input > 0 && agent.window() > 0)
        rest +=
            fmt::format(" · {}% of {}", (last.input + last.output) * 100 / agent.window(), round_count(agent.window()));
    if (total.input > 0) {
        rest += fmt::format(" · {} in ({}% cached), {} out", round_count(total.input),
                            total.cache_read * 100 / total.input, round_count(total.output));
    }
    if (total.cost_usd) rest += " · " + layout_cost(*total.cost_usd);
    const tone colour = now == mode::ask ? tone::quiet : now == mode::plan ? tone::busy : tone::good;
    return {{colour, std::string(to_string(now))}, {tone::quiet, rest}};
}

mode mode_after(mode now) {
    return now == mode::ask ? mode::automatic : now == mode::plan ? mode::ask : mode::plan;
}

}  // namespace

conversation_view::conversation_view(live_screen& screen, session_owner& owner, bool keeps_jobs)
    : screen_(screen), owner_(owner), keeps_jobs_(keeps_jobs) {
    screen.set_source(live_screen::part::status,
                      [this](std::size_t, std::size_t) { return std::vector(1, status_line(owner_, last_usage_)); });
}

input_area::handlers conversation_view::key_handlers() {
    const auto next_mode = [this] { owner_.set_mode(mode_after(owner_.options().confinement->mode())); };
    return {.on_line = std::bind_front(&conversation_view::take_line, this),
            .on_interrupt = std::bind_front(&conversation_view::interrupt, this),
            .on_end_of_input = [this] { leave(); },
            .completions = std::bind_front(completions_of, std::ref(*this)),
            .shortcuts = {{"\x02", [this] { session_.submit(commands::promote{}); }},
                          {"\x0f", [this] { chat_.show_the_whole(); }},
                          {"\x14", [this] { start(jobs_.open_menu(input_)); }},
                          {"\x1b[Z", next_mode}}};
}

void conversation_view::show(const session_event& event) {
    constexpr std::int64_t long_work_ms = 10'000;
    activity_.follow(event);
    chat_.show(event);
    visit_event(
        event,
        [&](const events::reply& reply) {
            if (event.subagent.empty()) last_usage_ = reply.usage;
        },
        [&](const events::job_ended& ended) { jobs_.note_end(ended.job); },
        [&](const events::failed& failed) { report(failed.message); },
        [&](const events::unsent& unsent) { log().warn("not sent: " + excerpt(text::mask(unsent.text, secrets_))); },
        [&](const events::task_changed& task) {
            input_.end_turn();
            if (task.now != session_task::none) {
                task_began_at_ = unix_time();
            } else if (task_began_at_ && unix_time() > *task_began_at_ + long_work_ms) {
                screen_.call_user("has finished");
            }
        });
    // Jobs that are taken over from an earlier process have no start, so any event may mean a change.
    if (!std::holds_alternative<events::text>(event.what)) jobs_.wake();
}

awaitable<approval> conversation_view::approve(const approval_request& request) {
    question asked{.text = question_about(request, !owner_.jobs().running().empty()),
                   .hint = "[y/n/a]",
                   .help = other_answers(request)};
    asked.answers = {"yes", "no", "always", "save"};
    if (!prefixes_of(request).empty()) asked.answers.emplace_back("prefix");
    asked.introduce = [this, &request] { show_preview(log(), request); };
    const auto answer = co_await input_.ask(std::move(asked));
    co_return decision_from(answer, request);
}

awaitable<void> conversation_view::run(std::string first_message) {
    std::vector<std::string> typed;
    if (const auto failure = try_to([&] { typed = load_typed_lines(place_); })) report(failure->what());
    for (const auto& line : typed) input_.editor().remember(line);
    start(screen_.keep_drawn());
    start(jobs_.keep_status());
    start(activity_.keep_tail(secrets_));
    start(follow(session_, std::bind_front(&conversation_view::approve, this)));
    co_await finally(finally(alongside(until_left(), open(std::move(first_message))), own_commands_.stop()),
                     errands_.stop());
}

awaitable<void> conversation_view::open(std::string first_message) {
    if (has_conversation(place_, owner_.conversation_id())) {
        const transcript past = co_await read_conversation(place_, owner_.conversation_id());
        chat_.show_history(past.messages);
    }
    co_await reporting_failure(settle_mode(*this));
    log().note("type a message, or /help");
    take_line(first_message);
    co_await session_.async_run("");
}

// A user who leaves takes back their unread messages. A signal or a hang-up leaves those in the inbox.
awaitable<void> conversation_view::until_left() {
    while (!ending_) co_await changed_.wait();
    take_back_held_lines();
    co_await own_commands_.stop();
    co_await session_.async_wait_until_idle();
    session_.submit(commands::stop{});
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
        hold(line);
    }
    if (const auto failure = try_to([&] { store_typed_line(place_, masked); })) report(failure->what());
}

void conversation_view::hold(const std::string& line) {
    const bool is_message = !line.starts_with('!');
    const held_line& held = held_lines_.emplace_back(held_line{line, is_message ? store::random_uuid() : ""});
    const auto stash = [&] { session_.submit(commands::stash{held.text, held.key}); };
    if (const auto failure = is_message ? try_to(stash) : std::nullopt) report(failure->what());
    if (held_lines_.size() == 1) own_commands_.spawn(run_own_commands());
}

void conversation_view::take_back_held_lines() {
    for (held_line& line : held_lines_) session_.submit(commands::discard{std::exchange(line.key, {})});
    own_commands_.cancel();
}

void conversation_view::obey(const std::string& line, const std::string& key) {
    try {
        if (!obey_slash_command(*this, line)) send(line, urgency::immediate, {}, key);
    } catch (const error& failure) {
        session_.submit(commands::discard{key});
        report(failure.what());
    }
}

void conversation_view::send(const std::string& text, urgency when, const std::string& appendix,
                             const std::string& key) {
    const problem_handler say = std::bind_front(&console::note, &log());
    try {
        for (host_event& file : attach_mentions(text, owner_.options(), say))
            session_.submit(commands::post{std::move(file)});
    } catch (const error&) {
        show({"", events::unsent{text}});
        throw;
    }
    session_.submit(commands::send{text + appendix, when, {}, key});
}

// A message waits for the commands before it, so that the model sees their output with it.
awaitable<void> conversation_view::run_own_commands() {
    std::function<void()> drop_the_rest = [this] {
        activity_.set_own_command("");
        for (const auto& [line, key] : std::exchange(held_lines_, {})) {
            // A message that has not been taken back stays in the inbox.
            if (key.empty())
                log().warn((line.starts_with('!') ? "stopped: " : "not sent: ") + excerpt(text::mask(line, secrets_)));
        }
    };
    co_await finally(obey_held_lines(), std::move(drop_the_rest));
}

awaitable<void> conversation_view::obey_held_lines() {
    for (; !held_lines_.empty(); held_lines_.pop_front()) {
        const std::string line = held_lines_.front().text;
        if (!line.starts_with('!')) {
            obey(line, held_lines_.front().key);
            continue;
        }
        activity_.set_own_command(text::mask(line.substr(1), secrets_));
        co_await reporting_failure(run_own_command(line.substr(1)));
        co_await throw_if_cancelled();
    }
}

/// Runs what the user typed after `!`, and shows its output.
awaitable<void> conversation_view::run_own_command(std::string command) {
    constexpr std::size_t most_lines = 100;
    if (trimmed(command).empty()) throw usage_error("usage: !COMMAND");
    const job_record ran = co_await session_.async_run_command(std::move(command));
    const std::string& output = ran.end.value().content;
    const bool is_good = ran.status() == job_status::completed;
    chat_.show_output(
        is_good ? output : output + (output.ends_with('\n') || output.empty() ? "" : "\n") + job_outcome(ran),
        most_lines);
}

bool conversation_view::interrupt() {
    if (jobs_.stop_following()) return true;
    if (!held_lines_.empty()) {
        take_back_held_lines();
    } else if (quitting_) {
        stays_ = true;
        changed_.notify_all();
    } else if (session_.task() == session_task::none || session_.status().is_stopping) {
        return input_.dismiss_question();
    } else if (session_.task() == session_task::compaction) {
        stop(false);
    } else {
        stop_turn();
    }
    return true;
}

void conversation_view::stop_turn() {
    const bool has_jobs = !owner_.jobs().running().empty();
    chat_.end_prose();
    log().warn(has_jobs ? "stopped the turn; the jobs run on" : "stopped the turn");
    stop(false);
}

void conversation_view::stop(bool holds) {
    if (session_.status().will_compact || session_.task() == session_task::compaction)
        log().warn("cancelled the compaction");
    task_began_at_.reset();
    session_.submit(commands::stop{holds});
}

void conversation_view::stop_everything() {
    log().warn("stopping the turn and every job");
    stop(true);
    session_.submit(commands::cancel_jobs{});
}

void conversation_view::leave(std::optional<std::string> next) {
    if (ending_ || std::exchange(quitting_, true)) return;
    next_ = std::move(next);
    // The question about the jobs would have to wait for an open approval.
    if (const session_status now = session_.status(); now.is_asking && !now.is_stopping) stop_turn();
    input_.dismiss_question();
    errands_.spawn(ask_about_jobs());
}

awaitable<void> conversation_view::ask_about_jobs() {
    const auto count = owner_.jobs().running().size();
    std::string answer = keeps_jobs_ ? "yes" : "no";
    if (count > 0 && !keeps_jobs_) {
        question asked{.text = fmt::format("Keep {} running?", text::counted(count, "job")),
                       .help = "Ctrl-C: stay",
                       .is_expected = true};
        asked.answers = {"yes", "no"};
        answer.clear();
        stays_ = false;
        co_await first_of(assign(answer, input_.ask(std::move(asked))), changed_.until([this] { return stays_; }));
    }
    if (answer.empty()) {
        quitting_ = false;
        next_.reset();
        take_line(std::exchange(message_for_next_, {}));
        co_return;
    }
    // Leaving a turn that only waits for jobs does not call it off: --continue takes it up again.
    const session_status now = session_.status();
    if (now.task == session_task::turn && !now.is_waiting && !now.is_stopping) stop(true);
    session_.submit(commands::pause{});
    // Closing alone would spare the jobs that were taken over from an earlier process.
    if (answer == "no" && count > 0) session_.submit(commands::cancel_jobs{});
    ending_ = answer == "yes" ? close_mode::detach : close_mode::cancel;
    changed_.notify_all();
}

void conversation_view::report(std::string_view failure) {
    log().complain(text::mask(std::string(failure), secrets_));
}

}  // namespace whilst::cli
