#pragma once

#include "apps/cli/terminal/console.hpp"
#include "store/base/descriptor.hpp"

#include <whilst/policy.hpp>

namespace whilst::cli {

/// The terminal that a standard stream is on, opened afresh so that it is non-blocking for us alone. Empty if it
/// cannot be.
store::descriptor open_terminal(int stream);

/// Shows the exact command, or the change to a file as a diff.
void show_preview(console& screen, const approval_request& request);
/// If the preview could have scrolled out of sight, the question repeats its start and gives its length.
/// So it does if other output `may_intervene` between the two.
std::string question_about(const approval_request& request, bool may_intervene = false);
std::string meaning_of_always(const approval_request& request);
/// What the other answers to the question do, such as `p: always pytest *`.
std::string other_answers(const approval_request& request);

/// `y`, `a`, `p` and `s` and their words say yes. Anything else is a no, with what follows `n` as its reason.
approval decision_from(std::string_view answer, const approval_request& request);

/// The approver of `--yes`. It does not answer for what a denial may cover.
awaitable<approval> approve_everything(const approval_request& request);

/// The flags that would allow the call, such as `--allow 'shell(make)' or --yes`.
std::string flags_allowing(const approval_request& request);

/// Whether stderr is on a terminal that can be asked.
bool has_keyboard();
/// Asks there, after any `introduce` has shown what the question is about. Only what is typed after the question
/// appears can answer it. Gives "" at the end of input. Cancellable.
awaitable<std::string> ask_on_terminal(console& screen, std::string question, std::function<void()> introduce);
/// An approver that asks there. With no such terminal it refuses, and names the flags that would do.
awaitable<approval> approve_on_terminal(console& screen, const approval_request& request);

}  // namespace whilst::cli
