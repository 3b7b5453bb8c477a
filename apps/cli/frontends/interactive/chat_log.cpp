#include "apps/cli/frontends/interactive/chat_log.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/frontends/session_view.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr std::size_t lines_of_success = 4;
constexpr std::size_t lines_of_failure = 12;

}  // namespace

chat_log::chat_log(live_screen& screen) : screen_(screen) {
    screen.set_source(live_screen::part::reply,
                      [this](std::size_t width, std::size_t) { return toned(prose_.preview(width)); });
}

void chat_log::show(const session_event& event) {
    tasks_.follow(event);
    if (is_any_of<events::question, events::question_closed>(event)) is_asking_ = is_any_of<events::question>(event);
    // Calls that run beside the one in question would part the question from its command or its diff.
    const bool is_put_off = is_asking_ && is_any_of<events::call, events::change, events::result>(event);
    if (is_put_off) put_off_.push_back(event);
    if (constexpr std::size_t most_put_off = 256; !is_asking_ || put_off_.size() > most_put_off) {
        for (const session_event& earlier : std::exchange(put_off_, {})) show_now(earlier);
    }
    if (!is_put_off && concerns_user(event)) show_now(event);
}

void chat_log::show_now(const session_event& event) {
    maker_ = event.subagent;
    if (!maker_.empty()) {
        const std::string name = subagents_.contains(maker_) ? subagents_.at(maker_) : tasks_.label_of(maker_);
        actor_ = '[' + (name.empty() ? "subagent" : name) + "] ";
    }
    const auto show_start = [this](const job_record& job) {
        show_item(tone::busy, "○", {{tone::plain, gist_of_start(job, title_of(job))}});
    };
    visit_event(
        event, [&](const events::text& text) { write_prose(text.piece, false); },
        [&](const events::reasoning& reasoning) {
            if (shows_reasoning) write_prose(reasoning.piece, true);
        },
        [&](const events::text_discarded&) {
            end_prose();
            show_detail(tone::quiet, "(that reply was broken off)");
        },
        [&](const events::reply&) { end_prose(); }, [&](const events::task_changed&) { end_prose(); },
        [&](const events::call& call) { show_call(call.made); },
        [&](const events::question& question) { previewed_calls_.insert(maker_ + question.request.call_id); },
        [&](const events::change& change) {
            changed_call_ = change.call_id;
            if (previewed_calls_.erase(maker_ + change.call_id) == 0) show_diff(change.diff);
        },
        [&](const events::result& result) { show_result(result); },
        [&](const events::job_started& started) {
            subagents_[started.job.id()] = started.job.spec.name.empty() ? started.job.handle : started.job.spec.name;
            show_start(started.job);
        },
        [&](const events::job_dequeued& began) { show_start(began.job); },
        [&](const events::job_ended& ended) { show_job_end(ended.job); },
        [&](const events::delivered& batch) {
            for (const std::string& news : gists_of_news(batch)) show_item(tone::urgent, "!", {{tone::plain, news}});
        },
        [&](const events::notice& notice) {
            show_item(tone::urgent, "!", {{tone::plain, notice.line}});
        });
    actor_.clear();
}

void chat_log::show_message(std::string_view text) {
    screen_.log().rows({{}, {{tone::strong, "> " + std::string(text)}}, {}});
    headed_call_.clear();
}

void chat_log::show_history(const json::array& messages) {
    constexpr std::size_t most_messages = 40;
    constexpr std::size_t longest_message = 8000;
    const std::size_t first = messages.size() - std::min(messages.size(), most_messages);
    if (first > 0)
        show_item(tone::quiet, "…",
                  {{tone::quiet, text::counted(first, "earlier message") + ": see whilst conversations show"}});
    std::map<std::string, tool_call> open_calls;
    for (const json::value& one : std::span(messages.data(), messages.size()).subspan(first)) {
        const std::string said = text::keep_ends(string_of(field(one, "text")), longest_message);
        if (field(one, "from") == "person") show_message(said);
        if (const auto answered = open_calls.extract(std::string(string_of(field(one, "call_id")))))
            show_heading(answered.mapped());
        if (field(one, "is_error") == true) show_detail(tone::bad, gist_of_text(said));
        if (field(one, "role") != "assistant") continue;
        write_prose(said, false);
        end_prose();
        for (const tool_call& call : calls_in(one)) open_calls[call.id] = call;
    }
}

void chat_log::show_output(std::string_view output, std::size_t most_lines) {
    output = output.substr(0, output.find_last_not_of(" \n") + 1);
    const auto lines = lines_of(output);
    const std::size_t skipped = lines.size() > most_lines + 1 ? lines.size() - most_lines : 0;
    keep_whole(output, false, skipped > 0);
    if (skipped > 0)
        show_detail(tone::quiet, fmt::format("… {} above (Ctrl-O shows all)", text::counted(skipped, "line")));
    for (const std::string_view line : std::span(lines).subspan(skipped)) show_detail(tone::plain, line);
}

void chat_log::show_the_whole() {
    if (whole_.empty()) return screen_.log().note("there is no output to show");
    screen_.log().quote(whole_, is_whole_a_diff_);
    is_whole_owed_ = false;
}

void chat_log::keep_whole(std::string_view text, bool is_diff, bool was_shortened) {
    if (is_whole_owed_ && !was_shortened) return;
    whole_ = text;
    is_whole_a_diff_ = is_diff;
    is_whole_owed_ = was_shortened;
}

void chat_log::show_call(const tool_call& call) {
    if (maker_.empty()) end_prose();
    if (call.display != tool_display::plan && field(arguments_of(call), "run_in_background") != true)
        show_heading(call);
}

void chat_log::show_result(const events::result& event) {
    const tool_call& call = event.call;
    const message& result = event.message;
    previewed_calls_.erase(maker_ + call.id);
    const bool is_shown = event.is_placeholder || std::exchange(changed_call_, {}) == call.id;
    if (!result.is_error) {
        if (is_shown) return;
        if (call.display == tool_display::plan) return show_todos(call);
        if (call.display == tool_display::read || call.display == tool_display::search)
            return keep_whole(result.text, false, false);
    }
    if (headed_call_ != maker_ + call.id) show_heading(call);
    if (result.is_error) {
        const std::size_t end = std::min(result.text.find('\n'), result.text.size());
        show_item(tone::bad, "  ✗", {{tone::bad, std::string(text::head(result.text.substr(0, end), 1000))}});
        show_output(std::string_view(result.text).substr(std::min(end + 1, result.text.size())), lines_of_failure);
    } else if (call.display == tool_display::jobs) {
        show_detail(tone::plain, gist_of(event));
    } else {
        show_output(result.text, lines_of_success);
    }
}

void chat_log::show_job_end(const job_record& job) {
    subagents_.erase(job.id());
    const bool is_good = job.status() == job_status::completed;
    show_item(is_good ? tone::good : tone::bad, is_good ? "✓" : "✗", {{tone::plain, gist_of_end(job, title_of(job))}});
    if (job.status() == job_status::failed) show_output(job.end.value().content, lines_of_success);
}

void chat_log::write_prose(std::string_view piece, bool is_reasoning) {
    if (piece.empty()) return;
    if (is_reasoning != is_reasoning_) end_prose();
    is_reasoning_ = is_reasoning;
    headed_call_.clear();
    screen_.log().rows(toned(prose_.feed(piece, screen_.width())));
    screen_.touch();
}

void chat_log::end_prose() {
    screen_.log().rows(toned(prose_.finish(screen_.width())));
}

std::vector<styled_text> chat_log::toned(std::vector<styled_text> rows) const {
    for (styled_text& row : rows) {
        for (styled_piece& piece : row) piece.colour = is_reasoning_ ? tone::quiet : piece.colour;
    }
    return rows;
}

void chat_log::show_heading(const tool_call& call) {
    show_item(tone::busy, "●", {{tone::strong, excerpt(call.name)}, {tone::plain, ' ' + gist_of(call)}});
    headed_call_ = maker_ + call.id;
}

void chat_log::show_diff(std::string_view diff) {
    constexpr std::size_t most_lines = 60;
    const auto lines = lines_of(diff);
    const std::size_t shown =
        lines.size() > most_lines + 10 ? static_cast<std::size_t>(lines[most_lines].data() - diff.data()) : diff.size();
    keep_whole(diff, true, shown < diff.size());
    screen_.log().quote(diff.substr(0, shown), true);
    if (shown < diff.size())
        show_detail(tone::quiet,
                    fmt::format("… {} (Ctrl-O shows all)", text::counted(lines.size() - most_lines, "more line")));
}

void chat_log::show_todos(const tool_call& call) {
    const json::value arguments = arguments_of(call);
    show_item(tone::busy, "●", {{tone::strong, "todos"}});
    for (const json::value& todo : items_of(field(arguments, "todos"))) {
        const json::value& status = field(todo, "status");
        const auto [colour, mark] = status == "completed"     ? std::pair(tone::quiet, "  [x]")
                                    : status == "in_progress" ? std::pair(tone::strong, "  [>]")
                                                              : std::pair(tone::plain, "  [ ]");
        show_item(colour, mark, {{colour, std::string(string_of(field(todo, "content")))}});
    }
}

void chat_log::show_item(tone colour, std::string_view mark, const styled_text& text) {
    styled_text all{{tone::busy, actor_}};
    all.insert(all.end(), text.begin(), text.end());
    screen_.log().rows(wrap_beside({colour, std::string(mark) + ' '}, all, screen_.width()));
    headed_call_.clear();
}

void chat_log::show_detail(tone colour, std::string_view line) {
    constexpr std::size_t longest_line = 400;
    const styled_text shown{{colour, std::string(text::head(line, longest_line))},
                            {tone::quiet, line.size() > longest_line ? "…" : ""}};
    auto rows = wrap(shown, screen_.width() - 4, breaking::anywhere);
    for (styled_text& row : rows) row.insert(row.begin(), {tone::quiet, "  | "});
    screen_.log().rows(rows);
}

}  // namespace whilst::cli
