#pragma once

#include <deque>
#include <string>
#include <string_view>

namespace whilst::cli {

/// The message being typed, with a shell's Emacs keys and a history. It moves by whole characters as people see them.
/// It knows nothing of the screen, which others write to whilst the user types.
class line_editor {
public:
    /// False, with the line unchanged, if it would pass `message_limit`.
    bool insert(std::string_view text);
    /// A control character or an escape sequence. One that means nothing is ignored.
    void press(std::string_view key);
    /// Gives the line and starts a new one.
    std::string take();
    void remember(std::string_view line);
    /// Puts `text` in the place of that many bytes before the cursor.
    void replace_last(std::size_t count, std::string_view text);

    bool empty() const { return text_.empty(); }
    const std::string& text() const { return text_; }
    /// As much of the line on each side of the cursor as a screen could show.
    std::string before_cursor() const;
    std::string after_cursor() const;

private:
    enum class spot { left, right, word_left, word_right, space_left, line_start, line_end, start };

    std::size_t position_of(spot where) const;
    /// To the same place in the line above or below. False if there is none.
    bool change_line(bool upwards);
    void browse(bool upwards, bool must_match);

    std::string text_;
    std::size_t cursor_ = 0;
    std::string killed_;
    std::deque<std::string> history_;  ///< Newest first.
    std::size_t steps_back_ = 0;
    std::string draft_;  ///< What was typed before the history was entered.
};

}  // namespace whilst::cli
