#pragma once

#include "apps/cli/terminal/console.hpp"
#include "store/base/descriptor.hpp"

#include <whilst/policy.hpp>

namespace whilst::cli {

/// The terminal that a standard stream is on, opened afresh so that it is non-blocking for us alone. Empty if it
/// cannot be.
store::descriptor open_terminal(int stream);

/// The exact command, or the change to a file as a diff.
void show_preview(console& screen, const approval_request& request);
/// If the preview could have scrolled out of sight, this repeats its start and gives its length.
std::string question_about(const approval_request& request);
std::string meaning_of_always(const approval_request& request);
/// What the other answers to the question do, such as `p: always pytest *`.
std::string other_answers(const approval_request& request);

/// `y`, `a`, `p` and `s` and their words say yes. Anything else is a no, with what follows `n` as its reason.
approval decision_from(std::string_view answer, const approval_request& request);

/// The approver of `--yes`. It does not answer for what a denial may cover.
awaitable<approval> approve_everything(const approval_request& request);

/// Asks the person at the terminal that stderr is on. With no such terminal, it refuses and keeps count.
class terminal_approver {
public:
    explicit terminal_approver(console& screen) : screen_(screen) {}

    /// Cancellable. Only what is typed after the question appears can answer it.
    awaitable<approval> ask(const approval_request& request);

    /// Asks a question with the answers yes and no. Nothing if there is no terminal.
    awaitable<std::optional<bool>> confirm(std::string question);

    /// How many calls were refused because nobody could be asked.
    std::size_t unasked() const { return unasked_; }
    /// The flags that would have allowed the last of them.
    const std::string& remedy() const { return remedy_; }

private:
    awaitable<std::optional<std::string>> read_line(std::string question, std::function<void()> introduce);

    console& screen_;
    std::size_t unasked_ = 0;
    std::string remedy_;
};

}  // namespace whilst::cli
