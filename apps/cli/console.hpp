#pragma once

#include "output.hpp"

#include <string>
#include <string_view>

namespace whilst::cli {

enum class tone { plain, quiet, busy, good, bad, urgent };

/// The start of `text`, with its line breaks spelled out, to quote in an entry.
std::string excerpt(std::string_view text);

/// Lays out progress for a person. Whatever text it is given cannot drive the terminal.
class console {
public:
    /// Colours only a terminal, and not if `NO_COLOR` is set or `TERM` is `dumb`.
    explicit console(output& to);

    /// One line of its own: a coloured label, then `text`.
    void entry(tone colour, std::string_view label, std::string_view text);
    /// A piece of running text, which may end inside a character.
    void stream(std::string_view piece);
    /// Every line of `text`, behind a margin that sets it apart from ours.
    void quote(std::string_view text);
    void end_line();

    /// Shows a question and leaves the cursor after it. It is shown again below any entry, until it is closed.
    void open_question(std::string_view question);
    /// `line_ended` says that the terminal has echoed the user's Enter.
    void close_question(bool line_ended);

    awaitable<void> drain() { return to_.drain(); }

private:
    std::string paint(tone colour, std::string_view text) const;
    void put(std::string_view bytes);

    output& to_;
    bool coloured_;
    bool mid_line_ = false;
    std::string unfinished_character_;
    std::string question_;
};

}  // namespace whilst::cli
