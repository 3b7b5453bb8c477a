#pragma once

#include <whilst/async.hpp>

#include <string>
#include <system_error>

namespace whilst::cli {

/// Writes to a stream that other processes share, such as stderr. A slow reader does not stall the loop, and the
/// stream is never made non-blocking, which those processes would suffer from.
class output {
public:
    /// Once this much is waiting for the reader, further writes are dropped and counted.
    static constexpr std::size_t backlog_limit = std::size_t{1} << 20U;

    /// Borrows `descriptor`.
    output(const asio::any_io_executor& executor, int descriptor);

    void write(std::string_view bytes);
    /// Drops nothing, so the caller must keep the backlog within bounds.
    void write_always(std::string_view bytes);
    /// Waits until all has been written, or writing has failed. Cancellable.
    awaitable<void> drain();
    /// Waits if the backlog has reached its limit. Cancellable.
    awaitable<void> room() {
        if (backlog() >= backlog_limit) co_await drain();
    }
    /// Gives up what the reader has no room for. Await it before destruction.
    awaitable<void> close();

    bool is_terminal() const { return is_terminal_; }
    bool is_same_terminal(const output& other) const;
    /// The terminal's width, or 0 if there is none.
    std::size_t columns() const;
    std::size_t backlog() const { return backlog_.size(); }
    bool is_drained() const { return backlog_.empty(); }
    /// After a failure nothing more is written.
    std::error_code failure() const { return failure_; }

private:
    void write_what_fits();

    int descriptor_;
    bool is_terminal_;
    std::string backlog_;
    std::size_t dropped_ = 0;
    std::error_code failure_;
    task_group writers_;
};

}  // namespace whilst::cli
