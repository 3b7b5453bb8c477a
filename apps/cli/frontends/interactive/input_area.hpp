#pragma once

#include "apps/cli/frontends/interactive/line_editor.hpp"
#include "apps/cli/frontends/interactive/live_screen.hpp"
#include "apps/cli/frontends/interactive/menu.hpp"

#include <functional>
#include <map>

namespace whilst::cli {

struct question {
    std::string text;
    std::vector<std::string> answers;  ///< Each may be typed whole or as its first letter. A `no` may have a reason.
    std::string hint = "[y/n]";
    std::string help{};
    std::function<void()> introduce{};  ///< Prints what the question is about, just before it appears.
    bool is_expected = false;           ///< The user's own key has called for it, so it does not wait for a pause.
};

/// Where keys go: to the message being typed, or to a question or a menu that has taken its place for a while.
class input_area {
public:
    struct handlers {
        std::function<void(std::string)> on_line;
        /// Ctrl-C on an empty line, or Esc. False if there was nothing to stop.
        std::function<bool()> on_interrupt;
        std::function<void()> on_end_of_input;
        /// What the last word of the text could become. One that ends in `/` may go on.
        std::function<std::vector<std::string>(std::string_view)> completions;
        std::map<std::string, std::function<void()>, std::less<>> shortcuts;
    };

    input_area(const asio::any_io_executor& executor, live_screen& screen, handlers handle);

    void feed(std::string_view bytes);
    /// Whether the bytes so far end in what is either Esc or the start of a sequence. If no more come, call `settle`.
    bool is_undecided() const { return decoder_.holds_escape(); }
    void settle();
    void refresh();
    /// Shows an open question afresh, as after another program has had the screen.
    void repeat_question();
    /// Has an open question give "". False if none is open.
    bool dismiss_question();
    /// From now on, a lone letter is a message again.
    void end_turn() { has_answered_ = false; }
    line_editor& editor() { return editor_; }

    /// Gives one of the answers, or "" for Ctrl-D. Cancellable. Questions and menus take turns.
    ///
    /// It waits for a pause in the typing. Pastes go to the message. So does a line that is no answer, unless it is a
    /// command, which goes to `on_line`. An answer that comes too early or too late is dropped.
    awaitable<std::string> ask(question asked);

    /// Gives the place of an option, or nothing for Esc. Cancellable.
    awaitable<std::optional<std::size_t>> choose(std::string title, std::vector<std::string> options,
                                                 bool is_unasked = false);

private:
    enum class stage { none, coming, asking, choosing };

    awaitable<void> take_keys(stage first);
    void give_up_keys();
    awaitable<void> until_pause(bool is_expected);
    awaitable<void> until_answered();
    void accept(const keystroke& key);
    void choose_with(const keystroke& key);
    void answer_with(const keystroke& key);
    std::optional<std::string> answer_in(std::string_view typed) const;
    void submit_answer();
    /// Moves what was typed at the question to the message.
    void keep_typed_answer();
    void edit_with(const keystroke& key);
    void submit_line();
    void complete();
    void interrupt(bool clears);
    void insert(std::string_view text);
    std::vector<styled_text> question_rows(std::size_t width) const;
    std::vector<styled_text> menu_rows(std::size_t width, std::size_t most) const;

    live_screen& screen_;
    std::shared_ptr<clock> real_time_ = real_clock();
    handlers handle_;
    key_decoder decoder_;
    line_editor editor_;
    std::string candidates_;  ///< Of the last Tab.
    std::chrono::steady_clock::time_point last_key_;

    condition changed_;
    stage stage_ = stage::none;
    question question_{.answers = {"yes", "no"}};
    std::string typed_answer_;
    std::optional<std::string> answer_;
    std::optional<menu> menu_;
    std::chrono::steady_clock::time_point asked_at_;  ///< When a question last closed, or was called for.
    bool has_answered_ = false;
    std::string draft_;  ///< The message as it stood when a question last came or closed.
};

}  // namespace whilst::cli
