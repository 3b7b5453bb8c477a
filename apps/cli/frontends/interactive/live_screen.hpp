#pragma once

#include "terminal/console.hpp"

#include <vector>

namespace whilst::cli {

/// Breaks printable text into rows of at most `width` columns, with spaces for tabs. There is always one row.
std::vector<std::string> wrap_rows(std::string_view text, std::size_t width);

/// A terminal whose last rows, the status and the input, are drawn again below whatever is printed.
class live_screen {
public:
    live_screen(const asio::any_io_executor& executor, int terminal);

    /// What is given to this scrolls by above the live rows.
    console& log() { return log_; }
    output& stream() { return stream_; }

    /// Each line is cut to one row.
    void set_status(std::vector<std::string> lines);
    /// A row above the status. Empty removes it.
    void set_activity(std::string line);
    void set_input(tone colour, std::string before_cursor, std::string after_cursor);

    /// Draws the live rows, in place of those that are there.
    void show();
    /// Erases them until the next `show`.
    void hide();
    /// Says that someone else has written to the terminal, so there is nothing of ours to erase.
    void forget();

private:
    struct frame {
        std::string bytes;
        std::vector<std::size_t> widths;
    };

    void print(std::string_view bytes);
    void draw(std::string_view finished_lines);
    std::string erasure();
    void add_status(frame& next, std::size_t width, std::size_t most_rows) const;
    void add_row(frame& next, std::string_view line, std::size_t width) const;
    void add_input(frame& next, std::size_t width, std::size_t most_rows);

    int terminal_;
    output stream_;
    console log_;
    bool shown_ = false;
    std::string open_line_;  ///< The last row of streamed text whose line has not ended.
    std::string activity_;
    std::vector<std::string> status_;
    tone input_colour_ = tone::plain;
    std::string before_cursor_;
    std::string after_cursor_;
    /// The width of each live row down to the cursor's, which is counted up to the cursor.
    std::vector<std::size_t> drawn_;
};

}  // namespace whilst::cli
