#include "apps/cli/frontends/interactive/activity.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/frontends/session_view.hpp"

#include <fmt/format.h>

namespace whilst::cli {

activity::activity(session& current, live_screen& screen)
    : session_(current), screen_(screen), changed_(current.agent().get_executor()) {
    screen.set_source(live_screen::part::activity, std::bind_front(&activity::rows, this));
}

void activity::follow(const session_event& event) {
    if (event.subagent.empty()) {
        visit_event(
            event, [&](const events::request&) { reset("thinking"); },
            [&](const events::call& call) {
                const bool is_command = call.made.display == tool_display::command;
                const std::string name = is_command ? "" : excerpt(call.made.name) + ' ';
                calls_.push_back({call.made.id, "running: " + name + gist_of(call.made), is_command});
                tail_.clear();
            },
            [&](const events::result& result) { close(result.call.id); },
            [&](const events::result_held& held) { close(held.call_id); },
            // The jobs' rows already say what is being waited for.
            [&](const events::waiting&) { reset(""); },
            [&](const events::task_changed& task) {
                reset(task.now == session_task::compaction ? "compacting (Ctrl-C to cancel)" : "");
            });
    }
    if (runs_command()) changed_.notify_all();
    screen_.touch();
}

void activity::set_own_command(std::string_view command) {
    own_command_ = excerpt(command);
    tail_.clear();
    changed_.notify_all();
    screen_.touch();
}

// A call that awaits approval is not running yet.
bool activity::runs_command() const {
    return !own_command_.empty() || (!session_.status().is_asking && !calls_.empty() && calls_.back().is_command);
}

awaitable<void> activity::keep_tail(std::span<const std::string> secrets) {
    constexpr std::size_t limit = 2048;
    const auto time = real_clock();
    for (;;) {
        while (!runs_command()) co_await changed_.wait();
        co_await time->sleep(std::chrono::milliseconds(200));
        if (!runs_command()) continue;
        // The user's own command belongs to no conversation and no call.
        const std::string owner = own_command_.empty() ? session_.agent().conversation_id() : "";
        const std::string call = own_command_.empty() ? calls_.back().id : "";
        const output_slice latest = co_await session_.jobs().async_read_foreground(owner, call, limit);
        const std::string lines = text::mask(text::plain(latest.bytes), secrets);
        if (std::exchange(tail_, lines) != lines) screen_.touch();
    }
}

std::vector<styled_text> activity::rows(std::size_t width, std::size_t most) const {
    constexpr std::size_t most_lines = 5;
    const std::string label = !own_command_.empty() ? "running: " + own_command_
                              : calls_.empty()      ? label_
                                                    : calls_.back().label;
    if (session_.status().is_asking || label.empty()) return {};
    const std::string_view hint = !runs_command()        ? ""
                                  : own_command_.empty() ? " (Ctrl-B to background)"
                                                         : " (Esc stops it)";
    const bool has_room = width > 2 * hint.size();
    std::vector<styled_text> shown(1, cut({{tone::busy, label}}, width - (has_room ? hint.size() : 0)));
    if (has_room) append(shown.back(), tone::busy, hint);
    if (!runs_command()) return rows_of_calls(std::move(shown), width, std::min(most, most_lines + 1));
    const auto lines = lines_of(tail_);
    for (const std::string_view line : std::span(lines).last(std::min({lines.size(), most_lines, most - 1})))
        shown.push_back({{tone::quiet, "  | " + std::string(line)}});
    return shown;
}

/// Puts the calls that run beside the last one above it, or a count of those that do not fit.
std::vector<styled_text> activity::rows_of_calls(std::vector<styled_text> last, std::size_t width,
                                                 std::size_t most) const {
    std::vector<styled_text> shown;
    for (std::size_t i = 0; i + 1 < calls_.size() && shown.size() + 1 < most; ++i) {
        const std::size_t left = calls_.size() - 1 - i;
        const bool is_summed_up = shown.size() + 2 == most && left > 1;
        shown.push_back(
            cut({{tone::busy, is_summed_up ? fmt::format("running: {} more", left) : calls_[i].label}}, width));
    }
    shown.push_back(std::move(last.front()));
    return shown;
}

void activity::close(const std::string& call_id) {
    std::erase_if(calls_, [&](const open_call& open) { return open.id == call_id; });
}

void activity::reset(std::string label) {
    label_ = std::move(label);
    calls_.clear();
}

}  // namespace whilst::cli
