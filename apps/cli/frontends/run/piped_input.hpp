#pragma once

#include "apps/cli/terminal/console.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// The text that is piped to `whilst run`. It is read to its end, unless it falls silent and may never end, as when the
/// program that started whilst left it a pipe and waits for whilst to exit.
class piped_input {
public:
    piped_input(int descriptor, console& screen, std::shared_ptr<clock> timer = real_clock())
        : descriptor_(descriptor), screen_(screen), timer_(std::move(timer)) {}

    /// What is to follow the prompt. A terminal or a device gives nothing. Cancellable, and throws `usage_error`.
    awaitable<std::string> read_first();
    /// Reads to the end whatever the input is, for a prompt of `-`.
    awaitable<std::string> read_all();
    /// Sends what comes after `read_first` as messages, and finishes the session once the input has ended or,
    /// if it has brought nothing, once the session is idle. Every byte that it reads is sent or reported, and the rest
    /// are left for the next reader.
    awaitable<void> feed(session& current);

private:
    awaitable<void> read_until_silent();
    awaitable<void> explain_long_read();
    std::string take_text();

    int descriptor_;
    console& screen_;
    std::shared_ptr<clock> timer_;
    bool is_open_ = false;
    std::string bytes_;      ///< All so far, since only the first ones say how the text is encoded.
    std::size_t taken_ = 0;  ///< How much of the text has been given out.
};

}  // namespace whilst::cli
