#pragma once

#include "apps/cli/terminal/output.hpp"

#include <vector>

namespace whilst::cli {

enum class tone { plain, quiet, busy, good, bad, urgent, strong, slanted };

struct styled_piece {
    tone colour = tone::plain;
    std::string text;
};
using styled_text = std::vector<styled_piece>;

void append(styled_text& to, tone colour, std::string_view text);

/// The lines of `text`, without their line breaks.
std::vector<std::string_view> lines_of(std::string_view text);

/// The last line that is not blank.
std::string_view last_line_of(std::string_view text);

/// The start of `text`, with its line breaks spelled out, to quote in an entry.
std::string excerpt(std::string_view text);

/// Lays out progress for a person. Whatever text it is given cannot drive the terminal.
class console {
public:
    /// Colours only a terminal, and not if `NO_COLOR` is set or `TERM` is `dumb`.
    /// If there is a `writer`, it is given the bytes to pass on to `to`.
    explicit console(output& to, std::function<void(std::string_view)> writer = {});

    /// One line of its own: a coloured label, then `text`.
    void entry(tone colour, std::string_view label, std::string_view text);
    /// Entries with the program's name as their label.
    void note(std::string_view text) { entry(tone::quiet, "whilst:", text); }
    void warn(std::string_view text) { entry(tone::urgent, "whilst:", text); }
    void complain(std::string_view text) { entry(tone::bad, "whilst:", text); }
    /// As `entry`, for text of our own, whose line breaks are kept.
    void paragraph(tone colour, std::string_view label, std::string_view text);

    /// A piece of running text, which may end inside a character.
    void stream(std::string_view piece);
    /// Every line of `text`, behind a margin that sets it apart from ours.
    /// The lines of a diff are coloured.
    void quote(std::string_view text, bool is_diff = false);
    /// Whole lines, with no label or margin.
    void lines(std::string_view text, tone colour = tone::plain);
    void rows(const std::vector<styled_text>& rows);
    void end_line();

    /// Shows a question and leaves the cursor after it. It is shown again below any entry, until it is closed.
    void open_question(std::string_view question);
    /// `line_ended` says that the terminal has echoed the user's Enter.
    void close_question(bool line_ended);

    awaitable<void> drain() { return to_.drain(); }
    /// `text` made printable, and coloured if colour is in use.
    std::string paint(tone colour, std::string_view text) const;
    std::string paint(const styled_text& text) const;

private:
    void put(std::string_view bytes);

    output& to_;
    std::function<void(std::string_view)> writer_;
    bool coloured_;
    bool mid_line_ = false;
    std::string unfinished_character_;
    std::string question_;
};

}  // namespace whilst::cli
