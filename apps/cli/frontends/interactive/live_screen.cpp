#include "frontends/interactive/live_screen.hpp"

#include <whilst/text.hpp>

#include <boost/locale/encoding_utf.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cwchar>

#include <sys/ioctl.h>

namespace whilst::cli {
namespace {

std::wstring widened(std::string_view text) {
    return boost::locale::conv::utf_to_utf<wchar_t>(std::string(text));
}

std::size_t columns_of(wchar_t character) {
    const int columns = ::wcwidth(character);
    return columns < 0 ? 1 : static_cast<std::size_t>(columns);
}

std::size_t columns_of(std::string_view row) {
    std::size_t columns = 0;
    for (const wchar_t character : widened(row)) columns += columns_of(character);
    return columns;
}

winsize size_of_terminal(int terminal) {
    winsize size{};
    if (::ioctl(terminal, TIOCGWINSZ, &size) != 0 || size.ws_col < 4 || size.ws_row == 0) return {24, 80, 0, 0};
    return size;
}

std::string cursor_up(std::size_t rows) {
    return rows == 0 ? "\r" : fmt::format("\r\x1b[{}A", rows);
}

}  // namespace

std::vector<std::string> wrap_rows(std::string_view text, std::size_t width) {
    constexpr std::size_t tab_stop = 8;
    std::vector<std::string> rows(1);
    std::size_t column = 0;
    for (const wchar_t& character : widened(text)) {
        auto needs = character == L'\t' ? 1 : columns_of(character);
        if (character == L'\n' || column + needs > width) {
            rows.emplace_back();
            column = 0;
        }
        if (character == L'\n') continue;
        if (character == L'\t') {
            needs = std::min(tab_stop - column % tab_stop, width - column);
            rows.back().append(needs, ' ');
        } else {
            rows.back() += boost::locale::conv::utf_to_utf<char>(&character, &character + 1);
        }
        column += needs;
    }
    return rows;
}

live_screen::live_screen(const asio::any_io_executor& executor, int terminal)
    : terminal_(terminal), stream_(executor, terminal), log_(stream_, std::bind_front(&live_screen::print, this)) {}

void live_screen::set_status(std::vector<std::string> lines) {
    if (lines == status_) return;
    status_ = std::move(lines);
    if (shown_) draw({});
}

void live_screen::set_activity(std::string line) {
    if (line == activity_) return;
    activity_ = std::move(line);
    if (shown_) draw({});
}

void live_screen::set_input(tone colour, std::string before_cursor, std::string after_cursor) {
    input_colour_ = colour;
    before_cursor_ = std::move(before_cursor);
    after_cursor_ = std::move(after_cursor);
    if (shown_) draw({});
}

void live_screen::show() {
    shown_ = true;
    draw({});
}

void live_screen::hide() {
    shown_ = false;
    stream_.write(erasure() + open_line_ + (open_line_.empty() ? "" : "\n"));
    open_line_.clear();
}

void live_screen::forget() {
    drawn_.clear();
}

void live_screen::print(std::string_view bytes) {
    if (!shown_) return stream_.write(bytes);
    open_line_ += bytes;
    const auto finished = open_line_.substr(0, open_line_.rfind('\n') + 1);
    open_line_.erase(0, finished.size());
    draw(finished);
}

void live_screen::draw(std::string_view finished_lines) {
    const auto size = size_of_terminal(terminal_);
    frame next{.bytes = erasure().append(finished_lines)};
    if (!open_line_.empty()) {
        // The terminal wraps these itself, so that they are still one line when copied.
        const auto rows = wrap_rows(open_line_, size.ws_col);
        for (const auto& row : rows) next.bytes += row;
        open_line_ = rows.back();
        next.bytes += '\n';
        next.widths.push_back(columns_of(open_line_));
    }
    // The last column is left for the cursor. A row that scrolled off the top could not be erased.
    const std::size_t width = size.ws_col - 1U;
    if (!activity_.empty() && size.ws_row >= 4) add_row(next, activity_, width);
    add_status(next, width, size.ws_row / 4U);
    add_input(next, width, std::max(1U, size.ws_row / 2U));
    stream_.write(next.bytes);
}

// A terminal that has been narrowed has wrapped the rows again.
std::string live_screen::erasure() {
    if (drawn_.empty()) return "\r";
    const std::size_t columns = size_of_terminal(terminal_).ws_col;
    std::size_t rows = drawn_.back() / columns;
    drawn_.pop_back();
    for (const auto width : drawn_) rows += std::max<std::size_t>(1, (width + columns - 1) / columns);
    drawn_.clear();
    // Some terminals copy the screen to their scrollback when it is erased from its very first cell.
    return cursor_up(rows) + "\x1b[K\x1b[C\x1b[J\r";
}

void live_screen::add_status(frame& next, std::size_t width, std::size_t most_rows) const {
    const auto count = std::min(status_.size(), most_rows);
    for (std::size_t i = 0; i < count; ++i) {
        const bool sums_up = i + 1 == count && count < status_.size();
        add_row(next, sums_up ? fmt::format("and {} more: see /jobs", status_.size() - i) : status_[i], width);
    }
}

void live_screen::add_row(frame& next, std::string_view line, std::size_t width) const {
    const auto row = wrap_rows(text::printable(line), width).front();
    next.bytes += log_.paint(tone::busy, row) + '\n';
    next.widths.push_back(columns_of(row));
}

void live_screen::add_input(frame& next, std::size_t width, std::size_t most_rows) {
    const auto before = text::printable(before_cursor_);
    const auto rows = wrap_rows(before + text::printable(after_cursor_), width);
    const auto rows_to_cursor = wrap_rows(before, width);
    const auto cursor_row = rows_to_cursor.size() - 1;
    const auto cursor_column = columns_of(rows_to_cursor.back());
    const auto first = cursor_row - std::min(cursor_row, most_rows - 1);
    const auto last = std::min(rows.size(), first + most_rows) - 1;
    for (auto i = first; i <= last; ++i) {
        next.bytes += log_.paint(input_colour_, rows[i]) + (i < last ? "\n" : "");
        if (i < cursor_row) next.widths.push_back(columns_of(rows[i]));
    }
    next.bytes += cursor_up(last - cursor_row);
    if (cursor_column > 0) next.bytes += fmt::format("\x1b[{}C", cursor_column);
    next.widths.push_back(cursor_column);
    drawn_ = std::move(next.widths);
}

}  // namespace whilst::cli
