#include "apps/cli/terminal/console.hpp"

#include "apps/cli/terminal/input.hpp"
#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string_view graphic_rendition(tone colour) {
    switch (colour) {
        case tone::quiet: return "2";
        case tone::busy: return "36";
        case tone::good: return "32";
        case tone::bad: return "31";
        case tone::urgent: return "1;33";
        case tone::strong: return "1";
        case tone::slanted: return "3";
        case tone::plain: break;
    }
    return "0";
}

std::string spell_newlines(std::string_view text) {
    return boost::replace_all_copy(std::string(text), "\n", "\\n");
}

tone tone_of_diff_line(std::string_view line) {
    if (line.starts_with('+')) return tone::good;
    if (line.starts_with('-')) return tone::bad;
    return line.starts_with("@@") ? tone::busy : tone::plain;
}

}  // namespace

void append(styled_text& to, tone colour, std::string_view text) {
    if (to.empty() || to.back().colour != colour) to.push_back({colour, {}});
    to.back().text += text;
}

std::vector<std::string_view> lines_of(std::string_view text) {
    std::vector<std::string_view> lines;
    while (!text.empty()) lines.push_back(text::take_field(text, '\n'));
    return lines;
}

std::string_view last_line_of(std::string_view text) {
    text = trimmed(text);
    return text.substr(text.rfind('\n') + 1);
}

std::string excerpt(std::string_view text) {
    constexpr std::size_t limit = 160;
    text = trimmed(text);
    return spell_newlines(text::head(text, limit)) + (text.size() > limit ? "..." : "");
}

console::console(output& to, std::function<void(std::string_view)> writer)
    : to_(to),
      writer_(std::move(writer)),
      coloured_(to.is_terminal() && variable_or("NO_COLOR").empty() && variable_or("TERM") != "dumb") {}

void console::entry(tone colour, std::string_view label, std::string_view text) {
    paragraph(colour, label, spell_newlines(text));
}

void console::paragraph(tone colour, std::string_view label, std::string_view text) {
    end_line();
    put(fmt::format("{} {}\n{}", paint(colour, label), text::printable(text), question_));
}

void console::stream(std::string_view piece) {
    unfinished_character_ += piece;
    const auto whole = text::whole_characters(unfinished_character_);
    put(text::printable(whole));
    unfinished_character_.erase(0, whole.size());
}

void console::quote(std::string_view text, bool is_diff) {
    const std::string margin = paint(tone::quiet, "  | ");
    end_line();
    std::string quoted;
    for (const std::string_view line : lines_of(text.empty() ? "\n" : text))
        quoted += margin + paint(is_diff ? tone_of_diff_line(line) : tone::plain, line) + '\n';
    put(quoted);
}

void console::lines(std::string_view text, tone colour) {
    if (text.ends_with('\n')) text.remove_suffix(1);
    end_line();
    put(paint(colour, text) + '\n');
}

void console::rows(const std::vector<styled_text>& rows) {
    if (!rows.empty()) end_line();
    for (const styled_text& row : rows) put(paint(row) + '\n');
}

void console::end_line() {
    put(text::printable(std::exchange(unfinished_character_, {})));
    if (mid_line_) put("\n");
}

void console::open_question(std::string_view question) {
    end_line();
    question_ = paint(tone::urgent, question) + ' ';
    put(question_);
}

void console::close_question(bool line_ended) {
    question_.clear();
    if (line_ended) mid_line_ = false;
    end_line();
}

std::string console::paint(tone colour, std::string_view text) const {
    auto shown = text::printable(text);
    if (!coloured_ || colour == tone::plain) return shown;
    return fmt::format("\x1b[{}m{}\x1b[0m", graphic_rendition(colour), shown);
}

std::string console::paint(const styled_text& text) const {
    std::string painted;
    for (const styled_piece& piece : text) painted += piece.text.empty() ? "" : paint(piece.colour, piece.text);
    return painted;
}

void console::put(std::string_view bytes) {
    if (bytes.empty()) return;
    if (writer_) {
        writer_(bytes);
    } else {
        to_.write(bytes);
    }
    mid_line_ = bytes.back() != '\n';
}

}  // namespace whilst::cli
