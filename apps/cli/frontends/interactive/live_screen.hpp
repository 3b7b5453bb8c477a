#pragma once

#include "apps/cli/terminal/columns.hpp"

#include <array>

namespace whilst::cli {

/// A terminal whose last rows are drawn again below whatever is printed. All above them is the terminal's own.
class live_screen {
public:
    /// In order from the top. The input is between `question` and `menu`.
    enum class part { reply, activity, jobs, question, menu, status };
    /// Gives a part's rows when they are drawn, so that they suit the terminal's size then. Long ones are cut.
    using row_source = std::function<std::vector<styled_text>(std::size_t width, std::size_t most_rows)>;

    live_screen(const asio::any_io_executor& executor, int terminal);

    /// The whole lines that are given to this scroll by above the live rows.
    console& log() { return log_; }
    output& stream() { return stream_; }
    /// The columns of a row. The last one is left for the cursor.
    std::size_t width() const;

    void set_source(part which, row_source source);
    /// Says that a source's rows may have changed.
    void touch();
    /// The input is drawn at once.
    void set_input(styled_text before_cursor, std::string after_cursor);
    /// Rings the bell, and sends a desktop notification where the terminal can. `words` are ours.
    void call_user(std::string_view words);

    /// Draws what has changed, at most 60 times a second and no faster than the terminal reads, until cancelled.
    awaitable<void> keep_drawn();
    /// Draws the live rows, in place of those that are there.
    void show();
    /// Erases them until the next `show`.
    void hide();
    bool is_shown() const { return is_shown_; }
    /// Says that someone else has written to the terminal, so there is nothing of ours to erase.
    void forget() { drawn_.clear(); }

private:
    void print(std::string_view bytes);
    void draw();
    std::string erasure();
    /// Subtracts the rows that it gives from `room`.
    std::vector<styled_text> rows_of(part which, std::size_t most_rows, std::size_t& room) const;

    int terminal_;
    output stream_;
    console log_;
    condition changed_;
    bool is_shown_ = false;
    bool is_stale_ = false;
    std::string unprinted_;
    std::array<row_source, 6> sources_;
    styled_text before_cursor_;
    std::string after_cursor_;
    /// The width of each live row down to the cursor's, which is counted up to the cursor.
    std::vector<std::size_t> drawn_;
};

}  // namespace whilst::cli
