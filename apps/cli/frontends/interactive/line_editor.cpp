#include "apps/cli/frontends/interactive/line_editor.hpp"

#include "apps/cli/frontends/interactive/keys.hpp"
#include "apps/cli/terminal/columns.hpp"

#include <whilst/text.hpp>

#include <cctype>
#include <map>
#include <utility>

namespace whilst::cli {
namespace {

constexpr std::size_t most_shown = 8192;

bool is_in_word(unsigned char byte) {
    return byte > '~' || byte == '_' || std::isalnum(byte) != 0;
}

bool is_not_space(unsigned char byte) {
    return std::isspace(byte) == 0;
}

std::size_t word_before(std::string_view text, std::size_t at, bool (*belongs)(unsigned char)) {
    while (at > 0 && !belongs(text[at - 1])) --at;
    while (at > 0 && belongs(text[at - 1])) --at;
    return at;
}

std::size_t start_of_line(std::string_view text, std::size_t at) {
    return text.substr(0, at).rfind('\n') + 1;
}

}  // namespace

bool line_editor::insert(std::string_view text) {
    if (text_.size() + text.size() > message_limit) return false;
    replace_last(0, text);
    return true;
}

void line_editor::replace_last(std::size_t count, std::string_view text) {
    text_.replace(cursor_ - count, count, text);
    cursor_ = cursor_ - count + text.size();
    steps_back_ = 0;
}

void line_editor::press(std::string_view key) {
    using enum spot;
    static const std::map<std::string_view, spot> moves{
        {"\x1b[D", left},       {"\x1bOD", left},          {"\x1b[C", right},         {"\x1bOC", right},
        {"\x06", right},        {"\033b", word_left},      {"\x1b[1;5D", word_left},  {"\x1b[1;3D", word_left},
        {"\033f", word_right},  {"\x1b[1;5C", word_right}, {"\x1b[1;3C", word_right}, {"\x01", line_start},
        {"\x1b[H", line_start}, {"\x1bOH", line_start},    {"\x1b[1~", line_start},   {"\x1b[7~", line_start},
        {"\x05", line_end},     {"\x1b[F", line_end},      {"\x1bOF", line_end},      {"\x1b[4~", line_end},
        {"\x1b[8~", line_end}};
    static const std::map<std::string_view, spot> erasures{
        {"\x7f", left},        {"\b", left},         {"\x04", right},    {"\x1b[3~", right}, {"\x1b\x7f", word_left},
        {"\033d", word_right}, {"\x17", space_left}, {"\x0b", line_end}, {"\x15", start}};
    static const std::map<std::string_view, bool> goes_up{{"\x1b[A", true},  {"\x1bOA", true},  {"\x10", true},
                                                          {"\x1b[B", false}, {"\x1bOB", false}, {"\x0e", false}};
    if (const auto move = moves.find(key); move != moves.end()) {
        cursor_ = position_of(move->second);
    } else if (const auto erasure = erasures.find(key); erasure != erasures.end()) {
        const auto [from, to] = std::minmax({cursor_, position_of(erasure->second)});
        if (erasure->second != left && erasure->second != right) killed_ = text_.substr(from, to - from);
        cursor_ = to;
        replace_last(to - from, "");
    } else if (const auto vertical = goes_up.find(key); vertical != goes_up.end()) {
        if (!change_line(vertical->second)) browse(vertical->second, false);
    } else if (key == "\x12") {
        browse(true, true);
    } else if (key == "\x19") {
        insert(killed_);
    }
}

std::size_t line_editor::position_of(spot where) const {
    const std::string_view all = text_;
    std::size_t at = cursor_;
    switch (where) {
        case spot::left: return at - last_character(all.substr(0, at));
        case spot::right: return at + first_character(all.substr(at));
        case spot::word_left: return word_before(all, at, is_in_word);
        case spot::space_left: return word_before(all, at, is_not_space);
        case spot::line_start: return start_of_line(all, at);
        case spot::line_end: return std::min(all.find('\n', at), all.size());
        case spot::start: return 0;
        case spot::word_right: break;
    }
    while (at < all.size() && !is_in_word(all[at])) ++at;
    while (at < all.size() && is_in_word(all[at])) ++at;
    return at;
}

bool line_editor::change_line(bool upwards) {
    const std::string_view all = text_;
    const std::size_t start = position_of(spot::line_start);
    const std::size_t end = position_of(spot::line_end);
    if (upwards ? start == 0 : end == all.size()) return false;
    const std::size_t wanted = columns_of(all.substr(start, cursor_ - start));
    cursor_ = upwards ? start_of_line(all, start - 1) : end + 1;
    for (std::size_t column = 0; column < wanted && cursor_ < all.size() && all[cursor_] != '\n';) {
        const std::size_t next = position_of(spot::right);
        column += columns_of(all.substr(cursor_, next - cursor_));
        cursor_ = next;
    }
    return true;
}

void line_editor::browse(bool upwards, bool must_match) {
    if (steps_back_ == 0) draft_ = text_;
    if (!upwards && steps_back_ == 0) return;
    std::size_t next = upwards ? steps_back_ + 1 : steps_back_ - 1;
    while (must_match && next <= history_.size() && history_[next - 1].find(draft_) == std::string::npos) ++next;
    if (next > history_.size()) return;
    steps_back_ = next;
    text_ = next == 0 ? draft_ : history_[next - 1];
    cursor_ = text_.size();
}

std::string line_editor::take() {
    cursor_ = steps_back_ = 0;
    return std::exchange(text_, {});
}

void line_editor::remember(std::string_view line) {
    constexpr std::size_t most_remembered = 1000;
    if (history_.empty() || history_.front() != line) history_.emplace_front(line);
    if (history_.size() > most_remembered) history_.pop_back();
}

std::string line_editor::before_cursor() const {
    return std::string(text::tail(std::string_view(text_).substr(0, cursor_), most_shown));
}

std::string line_editor::after_cursor() const {
    return std::string(text::head(std::string_view(text_).substr(cursor_), most_shown));
}

}  // namespace whilst::cli
