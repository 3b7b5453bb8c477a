#pragma once

#include <whilst/store/descriptor.hpp>

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

struct editline;
struct historyW;

namespace whilst::cli {

/// The line being typed, with libedit's editing commands and history.
///
/// libedit blocks in the middle of a key, and assumes that nothing else writes to the screen. So it is kept away from
/// the real terminal: it is handed one complete command at a time, and its line is drawn by `live_screen`.
class line_editor {
public:
    line_editor();
    line_editor(const line_editor&) = delete;
    line_editor& operator=(const line_editor&) = delete;
    ~line_editor();

    /// False, with the line unchanged, if it would pass `message_limit`.
    bool insert(std::string_view text);
    /// A control character or an escape sequence. One that means nothing is ignored.
    void press(std::string_view key);
    /// Gives the line and starts a new one.
    std::string take();
    void remember(std::string_view line);

    bool empty() const { return length() == 0; }
    std::string text() const;
    /// As much of the line on each side of the cursor as a screen could show.
    std::string before_cursor() const;
    std::string after_cursor() const;

private:
    static int give_command(editline* editor, wchar_t* command);
    /// To the same place in the line above or below. False if there is none.
    bool change_line(bool upwards);
    void perform(std::size_t binding);
    std::size_t length() const;

    store::descriptor private_terminal_;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> nowhere_;
    std::unique_ptr<historyW, void (*)(historyW*)> history_;
    std::unique_ptr<editline, void (*)(editline*)> editor_;
    wchar_t command_ = 0;
    bool browsing_ = false;
};

}  // namespace whilst::cli
