#include "apps/cli/frontends/interactive/live_screen.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <sys/ioctl.h>

namespace whilst::cli {
namespace {

winsize size_of_terminal(int terminal) {
    winsize size{};
    if (::ioctl(terminal, TIOCGWINSZ, &size) != 0 || size.ws_col < 8 || size.ws_row == 0) return {24, 80, 0, 0};
    return size;
}

std::string cursor_up(std::size_t rows) {
    return rows == 0 ? "\r" : fmt::format("\r\x1b[{}A", rows);
}

}  // namespace

live_screen::live_screen(const asio::any_io_executor& executor, int terminal)
    : terminal_(terminal),
      stream_(executor, terminal),
      log_(stream_, std::bind_front(&live_screen::print, this)),
      changed_(executor) {}

std::size_t live_screen::width() const {
    return size_of_terminal(terminal_).ws_col - 1U;
}

void live_screen::set_source(part which, row_source source) {
    sources_.at(static_cast<std::size_t>(which)) = std::move(source);
}

void live_screen::touch() {
    if (!std::exchange(is_stale_, true)) changed_.notify_all();
}

void live_screen::set_input(styled_text before_cursor, std::string after_cursor) {
    before_cursor_ = std::move(before_cursor);
    after_cursor_ = std::move(after_cursor);
    if (is_shown_) draw();
}

void live_screen::call_user(std::string_view words) {
    stream_.write(fmt::format("\x1b]9;whilst {}\a\a", words));
}

awaitable<void> live_screen::keep_drawn() {
    const auto time = real_clock();
    for (;;) {
        while (!is_stale_) co_await changed_.wait();
        is_stale_ = false;
        if (is_shown_) draw();
        co_await stream_.drain();
        co_await time->sleep(std::chrono::milliseconds(16));
    }
}

void live_screen::show() {
    is_shown_ = true;
    draw();
}

void live_screen::hide() {
    is_shown_ = false;
    stream_.write(erasure() + std::exchange(unprinted_, {}));
}

void live_screen::print(std::string_view bytes) {
    constexpr std::size_t most_held = 65536;
    if (!is_shown_) return stream_.write(bytes);
    unprinted_ += bytes;
    if (unprinted_.size() > most_held) return draw();
    touch();
}

std::vector<styled_text> live_screen::rows_of(part which, std::size_t most_rows, std::size_t& room) const {
    const row_source& source = sources_.at(static_cast<std::size_t>(which));
    most_rows = std::min(most_rows, room);
    if (!source || most_rows == 0) return {};
    const std::size_t columns = width();
    auto rows = source(columns, most_rows);
    if (rows.size() > most_rows) rows.erase(rows.begin(), rows.end() - static_cast<std::ptrdiff_t>(most_rows));
    for (styled_text& row : rows) row = cut(row, columns);
    room -= rows.size();
    return rows;
}

void live_screen::draw() {
    // A frame that the stream dropped would leave us erasing rows that were never drawn.
    if (stream_.backlog() > output::backlog_limit / 2 && unprinted_.size() < 8 * output::backlog_limit) return touch();
    const std::size_t height = size_of_terminal(terminal_).ws_row;
    styled_text typed = before_cursor_;
    const auto to_cursor = wrap(typed, width(), breaking::anywhere);
    append(typed, tone::plain, after_cursor_);
    const auto input = wrap(typed, width(), breaking::anywhere);
    const std::size_t cursor_row = to_cursor.size() - 1;
    const std::size_t most_input = std::max<std::size_t>(1, height / 2);
    const std::size_t first = cursor_row - std::min(cursor_row, most_input - 1);
    const std::size_t end = std::min(input.size(), first + most_input);

    // A row that scrolled off the top could not be erased, so the parts that matter most take their room first.
    std::size_t room = height - std::min(height, end - first + 1);
    const auto question = rows_of(part::question, height, room);
    const auto menu = rows_of(part::menu, 10, room);
    const auto status = rows_of(part::status, 1, room);
    const auto activity = rows_of(part::activity, std::max<std::size_t>(1, height / 4), room);
    const auto jobs = rows_of(part::jobs, height / 3, room);
    const auto reply = rows_of(part::reply, height, room);

    std::vector<styled_text> rows;
    for (const auto* above : {&reply, &activity, &jobs, &question})
        rows.insert(rows.end(), above->begin(), above->end());
    const std::size_t cursor_at = rows.size() + cursor_row - first;
    rows.insert(rows.end(), input.begin() + static_cast<std::ptrdiff_t>(first),
                input.begin() + static_cast<std::ptrdiff_t>(end));
    for (const auto* below : {&menu, &status}) rows.insert(rows.end(), below->begin(), below->end());

    std::string bytes = erasure() + std::exchange(unprinted_, {});
    for (std::size_t i = 0; i < rows.size(); ++i) {
        bytes.append(i > 0 ? "\n" : "").append(log_.paint(rows[i]));
        if (i <= cursor_at) drawn_.push_back(columns_of(i < cursor_at ? rows[i] : to_cursor.back()));
    }
    // Writing the text again puts the cursor after it, however wide the terminal takes its characters to be.
    bytes += cursor_up(rows.size() - 1 - cursor_at) + log_.paint(to_cursor.back());
    if (stream_.backlog() > output::backlog_limit) return stream_.write(bytes);
    stream_.write_always(bytes);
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

}  // namespace whilst::cli
