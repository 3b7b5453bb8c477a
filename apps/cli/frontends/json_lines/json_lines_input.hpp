#pragma once

#include "frontends/json_lines/json_lines_format.hpp"
#include "frontends/run/conductor.hpp"
#include "host.hpp"

namespace whilst::cli {

/// `--input-format jsonl`: sends an agent the messages on stdin, and keeps it working until that ends.
class json_lines_input : public conductor {
public:
    /// Wraps the model and the approver in `options`, so it must outlive the agent's runs.
    json_lines_input(host& program, agent_options& options);

    awaitable<run_result> conduct(agent& worker, std::string prompt) override;

private:
    class watched_model;

    awaitable<run_result> work_until_end(agent& worker, std::string prompt);
    awaitable<void> until_end();
    awaitable<void> read_all(agent& worker);
    awaitable<void> read_lines(agent& worker);
    awaitable<std::string> next_piece();
    awaitable<void> take_line(agent& worker, std::string line);
    awaitable<void> send(agent& worker, const user_line& said);
    void report(std::string_view cause);
    awaitable<approval> ask_undisturbed(const approval_request& request);

    host& program_;
    std::vector<std::string> secrets_;
    approver approver_;
    condition changed_;
    std::uint64_t line_number_ = 1;
    bool has_task_;
    bool sent_ = false;       ///< A message has been queued since the last run began.
    bool requested_ = false;  ///< The model has been asked since the agent was last idle.
    bool asking_ = false;     ///< What is typed now answers a question.
    bool ended_ = false;
};

}  // namespace whilst::cli
