#pragma once

#include "exit_status.hpp"
#include "frontends/json_lines/json_lines_output.hpp"
#include "frontends/run/conductor.hpp"
#include "terminal/console.hpp"
#include "terminal/output.hpp"
#include "terminal/shutdown_report.hpp"

#include <whilst/agent.hpp>

#include <boost/asio/io_context.hpp>
#include <boost/asio/signal_set.hpp>

namespace whilst::cli {

/// Jobs are left running only in a workspace that will still be there.
enum class workspace_life { lasting, temporary };

/// What the library leaves to a program: the event loop, signals and the standard streams.
class host {
public:
    host();

    /// Makes stdout JSON lines, which take the place of the timeline and the answer, and end with a `result`.
    void use_json_lines() { lines_ = std::make_shared<json_lines_output>(out_); }
    /// Null unless they are in use.
    json_lines_output* lines() { return lines_.get(); }

    /// Runs `command`, and the loop until it has no work left. Gives the command's exit status, or a signal's.
    int run(awaitable<int> command);

    /// Has an agent do one task, shows its progress, prints its answer or its failure, and closes it. SIGINT and
    /// SIGTERM close it early. Jobs run on after a failure, or if the agent does not wait for them. Gives an exit
    /// status.
    awaitable<int> perform(agent_options options, std::string prompt, workspace_life life = workspace_life::lasting,
                           conductor* leader = nullptr);

    /// Runs `work` until it finishes or a signal comes, and reports its failure. Gives an exit status.
    awaitable<int> interruptibly(awaitable<int> work);
    /// Writes to stdout and waits for the reader. False once nothing more can be written.
    awaitable<bool> print(std::string bytes);
    /// Tells the user of a failure, and gives its exit status.
    int report(const std::exception& failure, std::span<const std::string> secrets = {});
    bool is_signalled() const { return signal_ != 0; }
    const output& out() const { return out_; }

    asio::any_io_executor executor() { return context_.get_executor(); }
    /// The limit on open files that this process was started with, if it has been raised.
    std::optional<std::uint64_t> descriptor_limit() const { return descriptor_limit_; }
    console& screen() { return screen_; }

private:
    awaitable<int> supervise(awaitable<int> command);
    awaitable<void> watch_signals();
    awaitable<void> until_signalled();
    awaitable<void> close_when_signalled(farewell& ending);
    awaitable<void> drain_streams();
    awaitable<void> write_result(int status);
    awaitable<void> drain_whilst_read();
    void print_answer(std::string_view answer);

    asio::io_context context_{1};
    asio::signal_set signals_;
    condition signalled_;
    int signal_ = 0;
    std::optional<std::uint64_t> descriptor_limit_;
    output out_;
    output err_;
    console screen_;
    std::shared_ptr<json_lines_output> lines_;
    run_outcome outcome_;
};

}  // namespace whilst::cli
