#pragma once

#include "apps/cli/frontends/json_lines/json_lines.hpp"
#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/exit_status.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

namespace whilst::cli {

/// What the library leaves to a program: the event loop, signals and the standard streams.
class host {
public:
    host();

    /// Makes stdout JSON lines, which take the place of the timeline and the answer, and end with a `result`.
    void use_json_lines() { lines_ = std::make_unique<json_lines_output>(out_); }
    /// Null unless JSON lines are in use.
    json_lines_output* lines() { return lines_.get(); }

    /// Runs `command`, and the loop until it has no work left. Gives the command's exit status, or a signal's.
    int run(awaitable<int> command);

    /// Runs `work` until it finishes or a signal comes, and reports its failure. Gives an exit status.
    awaitable<int> interruptibly(awaitable<int> work);
    awaitable<int> interruptibly(awaitable<void> work);
    /// Writes to stdout and waits for the reader. False once nothing more can be written.
    awaitable<bool> print(std::string bytes);
    /// Tells the user of a failure, and gives its exit status.
    int report(const std::exception& failure, std::span<const std::string> secrets = {});
    /// Has the answer reach stdout: now, or in the `result` line.
    void print_answer(std::string answer);
    run_outcome& outcome() { return outcome_; }

    /// The first signal that has come, or 0. SIGINT and SIGTERM are watched here, and a front end may note others.
    int signal() const { return signal_; }
    void note_signal(int number);
    awaitable<void> until_signalled() {
        return signalled_.until([this] { return signal_ != 0; });
    }
    output& out() { return out_; }

    asio::any_io_executor executor() { return context_.get_executor(); }
    /// The limit on open files that this process was started with, if it has been raised.
    std::optional<std::uint64_t> descriptor_limit() const { return descriptor_limit_; }
    console& screen() { return screen_; }

private:
    awaitable<int> supervise(awaitable<int> command);
    awaitable<void> watch_signals();
    awaitable<void> drain_streams();
    awaitable<void> write_result(int status);
    awaitable<void> drain_whilst_read();

    asio::io_context context_{1};
    asio::signal_set signals_;
    condition signalled_;
    int signal_ = 0;
    std::optional<std::uint64_t> descriptor_limit_;
    output out_;
    output err_;
    console screen_;
    std::unique_ptr<json_lines_output> lines_;
    run_outcome outcome_;
};

}  // namespace whilst::cli
