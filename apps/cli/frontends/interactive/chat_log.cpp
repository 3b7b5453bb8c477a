#include "apps/cli/frontends/interactive/chat_log.hpp"

#include "apps/cli/frontends/gists.hpp"
#include "apps/cli/frontends/session_view.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"

#include <whilst/text.hpp>
#include <whilst/tools/subagent.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

constexpr std::size_t lines_of_success = 4;
constexpr std::size_t lines_of_failure = 12;

std::string text_at(const json::value& holder, const char* name) {
    const auto* field = holder.is_object() ? holder.get_object().if_contains(name) : nullptr;
    return field == nullptr ? "" : field->is_string() ? std::string(field->get_string()) : layout_json(*field);
}

// Its heading says all that a person needs.
bool is_mere_look(const tool_call& call) {
    return call.name == "read_file" || call.name == "glob" || call.name == "grep" || call.name == "load_skill";
}

}  // namespace

chat_log::chat_log(live_screen& screen) : screen_(screen) {
    screen.set_source(live_screen::part::reply,
                      [this](std::size_t width, std::size_t) { return toned(prose_.preview(width)); });
}

void chat_log::show(const session_event& event) {
    actor_.clear();
    if (!event.subagent.empty()) {
        if (!concerns_user(event) && !std::holds_alternative<events::change>(event.what) &&
            !std::holds_alternative<events::question>(event.what)) {
            return;
        }
        actor_ = '[' + subagents_.try_emplace(event.subagent, last_task_).first->second + "] ";
    }
    std::visit([this](const auto& one) { this->on(one); }, event.what);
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
                  {{tone::quiet, layout_count(first, "earlier message") + ": see whilst conversations show"}});
    std::map<std::string, tool_call> open_calls;
    for (const json::value& one : std::span(messages.data(), messages.size()).subspan(first)) {
        const std::string said = text::keep_ends(text_at(one, "text"), longest_message);
        if (text_at(one, "from") == "person") show_message(said);
        if (const auto answered = open_calls.extract(text_at(one, "call_id"))) show_heading(answered.mapped());
        if (text_at(one, "is_error") == "true") show_detail(tone::bad, gist_of_result(said));
        if (text_at(one, "role") != "assistant") continue;
        write_prose(said, false);
        end_prose();
        const auto* calls = one.as_object().if_contains("calls");
        for (const json::value& call : calls != nullptr ? calls->as_array() : json::array())
            open_calls[text_at(call, "id")] = {text_at(call, "id"), text_at(call, "name"), text_at(call, "arguments")};
    }
}

void chat_log::show_output(std::string_view output, std::size_t most_lines) {
    output = output.substr(0, output.find_last_not_of(" \n") + 1);
    const auto lines = lines_of(output);
    const std::size_t skipped = lines.size() > most_lines + 1 ? lines.size() - most_lines : 0;
    keep_whole(output, false, skipped > 0);
    if (skipped > 0)
        show_detail(tone::quiet, fmt::format("… {} above (Ctrl-O shows all)", layout_count(skipped, "line")));
    for (const std::string_view line : std::span(lines).subspan(skipped)) show_detail(tone::plain, line);
}

void chat_log::show_the_whole() {
    if (whole_.empty()) return screen_.log().entry(tone::quiet, "whilst:", "there is no output to show");
    screen_.log().quote(whole_, is_whole_a_diff_);
    is_whole_owed_ = false;
}

void chat_log::keep_whole(std::string_view text, bool is_diff, bool was_shortened) {
    if (is_whole_owed_ && !was_shortened) return;
    whole_ = text;
    is_whole_a_diff_ = is_diff;
    is_whole_owed_ = was_shortened;
}

void chat_log::on(const events::request& /*event*/) {
    has_streamed_ = false;
    job_calls_.clear();
}

void chat_log::on(const events::text& event) {
    has_streamed_ = has_streamed_ || !event.piece.empty();
    write_prose(event.piece, false);
}

void chat_log::on(const events::reasoning& event) {
    if (shows_reasoning) write_prose(event.piece, true);
}

void chat_log::on(const events::text_discarded& /*event*/) {
    end_prose();
    if (std::exchange(has_streamed_, false)) show_detail(tone::quiet, "(that reply was broken off)");
}

void chat_log::on(const events::reply& event) {
    if (!std::exchange(has_streamed_, false)) write_prose(event.message.text, false);
    end_prose();
}

void chat_log::on(const events::call& event) {
    json::object arguments = arguments_of(event.made);
    if (event.made.name == "task") last_task_ = text::head_lines(gist_of(event.made), 24);
    if (event.made.name != "todo_write" && arguments["run_in_background"] != true) show_heading(event.made);
}

void chat_log::on(const events::question& event) {
    previewed_call_ = event.request.call_id;
}

void chat_log::on(const events::change& event) {
    changed_call_ = event.call_id;
    if (std::exchange(previewed_call_, {}) != event.call_id) show_diff(event.diff);
}

void chat_log::on(const events::result& event) {
    const auto& [call, result] = event;
    const bool is_shown =
        (actor_.empty() && job_calls_.erase(call.id) > 0) || std::exchange(changed_call_, {}) == call.id;
    if (!result.is_error) {
        if (is_shown) return;
        if (call.name == "todo_write") return show_todos(call);
        if (is_mere_look(call)) return keep_whole(result.text, false, false);
    }
    if (headed_call_ != call.id) show_heading(call);
    if (result.is_error) {
        const std::size_t end = std::min(result.text.find('\n'), result.text.size());
        show_item(tone::bad, "  ✗", {{tone::bad, std::string(text::head(result.text.substr(0, end), 1000))}});
        show_output(std::string_view(result.text).substr(std::min(end + 1, result.text.size())), lines_of_failure);
    } else if (result.text.starts_with(R"({"job)")) {
        show_detail(tone::plain, gist_of_result(result.text));
    } else {
        show_output(result.text, lines_of_success);
    }
}

void chat_log::on(const events::job_started& event) {
    const job_record& job = event.job;
    job_calls_.insert(job.spec.source_tool_call_id);
    if (job.spec.kind == tools::subagent_kind)
        subagents_[job.id()] = job.spec.name.empty() ? job.handle : job.spec.name;
    show_item(tone::busy, "○",
              {{tone::plain, fmt::format("{} {}: {}", job.queued ? "queued" : "started", title_of(job),
                                         excerpt(job.spec.command))}});
}

void chat_log::on(const events::job_dequeued& event) {
    show_item(tone::busy, "○",
              {{tone::plain, fmt::format("started {}: {}", title_of(event.job), excerpt(event.job.spec.command))}});
}

void chat_log::on(const events::job_ended& event) {
    const job_record& job = event.job;
    if (!job.end) return;
    subagents_.erase(job.id());
    const bool is_good = job.status() == job_status::completed;
    show_item(is_good ? tone::good : tone::bad, is_good ? "✓" : "✗", {{tone::plain, gist_of_end(job, title_of(job))}});
    if (job.status() == job_status::failed) show_output(job.end->content, lines_of_success);
}

void chat_log::on(const events::delivered& event) {
    for (const auto& one : event.events) {
        if (const std::string news = gist_of_news(one); !news.empty())
            show_item(tone::urgent, "!", {{tone::plain, news}});
    }
}

void chat_log::on(const events::notice& event) {
    show_item(tone::urgent, "!", {{tone::plain, event.line}});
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
    headed_call_ = call.id;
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
                    fmt::format("… {} (Ctrl-O shows all)", layout_count(lines.size() - most_lines, "more line")));
}

void chat_log::show_todos(const tool_call& call) {
    json::object arguments = arguments_of(call);
    show_item(tone::busy, "●", {{tone::strong, "todos"}});
    for (const json::value& todo : arguments["todos"].is_array() ? arguments["todos"].get_array() : json::array()) {
        const std::string status = text_at(todo, "status");
        const tone colour = status == "completed" ? tone::quiet : status == "in_progress" ? tone::strong : tone::plain;
        show_item(colour,
                  status == "completed"     ? "  [x]"
                  : status == "in_progress" ? "  [>]"
                                            : "  [ ]",
                  {{colour, text_at(todo, "content")}});
    }
}

void chat_log::show_item(tone colour, std::string_view mark, const styled_text& text) {
    styled_text all{{tone::busy, actor_}};
    all.insert(all.end(), text.begin(), text.end());
    const std::size_t margin = columns_of(mark) + 1;
    auto rows = wrap(all, screen_.width() - margin, breaking::at_words);
    for (styled_text& row : rows)
        row.insert(row.begin(), {colour, &row == &rows.front() ? std::string(mark) + ' ' : std::string(margin, ' ')});
    screen_.log().rows(rows);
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
