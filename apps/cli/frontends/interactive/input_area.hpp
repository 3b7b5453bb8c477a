#pragma once

#include "frontends/interactive/keys.hpp"
#include "frontends/interactive/line_editor.hpp"
#include "frontends/interactive/live_screen.hpp"

#include <functional>
#include <optional>

namespace whilst::cli {

struct question {
    std::string text;
    std::string hint;                  ///< Shown once an answer can be given.
    std::vector<std::string> answers;  ///< Each may be typed whole or as its first letter.
    std::function<void()> introduce;   ///< Prints what the question is about, just before it appears.
};

/// Where keys go: to the message being typed, or to a question that has taken its place for a while.
class input_area {
public:
    struct handlers {
        std::function<void(std::string)> on_line;
        /// Ctrl-C. False if there was nothing to stop.
        std::function<bool()> on_interrupt;
        std::function<void()> on_background;
        std::function<void()> on_end_of_input;
    };

    input_area(const asio::any_io_executor& executor, live_screen& screen, handlers handle);

    void feed(std::string_view bytes);
    void refresh();
    /// Shows an open question afresh, as after another program has had the screen.
    void repeat_question();
    line_editor& editor() { return editor_; }

    /// Gives one of the answers, or "" for Ctrl-D. Cancellable. Questions take turns.
    ///
    /// It waits for a pause in the typing. Pastes, and keys in the instant after it appears, go to the message.
    /// So does a line that is no answer, unless it is a command, which goes to `on_line`.
    awaitable<std::string> ask(question asked);

private:
    enum class stage { none, coming, appearing, listening };

    awaitable<void> until_answered();
    awaitable<void> hold();
    void accept(const keystroke& key);
    void answer_with(const keystroke& key);
    void submit_answer();
    /// Moves what was typed at the question to the message.
    void keep_typed_answer();
    void edit_with(const keystroke& key);
    void interrupt();
    void insert(std::string_view text);
    bool is_asking() const { return stage_ == stage::appearing || stage_ == stage::listening; }

    live_screen& screen_;
    handlers handle_;
    key_decoder decoder_;
    line_editor editor_;
    std::chrono::steady_clock::time_point last_key_;

    condition changed_;
    stage stage_ = stage::none;
    question question_;
    std::string typed_answer_;
    std::optional<std::string> answer_;
};

}  // namespace whilst::cli
