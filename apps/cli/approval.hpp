#pragma once

#include "console.hpp"

#include <whilst/policy.hpp>

namespace whilst::cli {

/// The approver of `--yes`.
awaitable<approval> approve_everything(const approval_request& request);

/// Asks the person at the terminal that stderr is on. With no such terminal, it refuses and keeps count.
class terminal_approver {
public:
    explicit terminal_approver(console& screen) : screen_(screen) {}

    /// Cancellable. Only what is typed after the question appears can answer it.
    awaitable<approval> ask(const approval_request& request);

    /// How many calls were refused because nobody could be asked.
    std::size_t unasked() const { return unasked_; }

private:
    console& screen_;
    std::size_t unasked_ = 0;
};

}  // namespace whilst::cli
