#pragma once

#include "frontends/json_lines/json_lines_format.hpp"
#include "terminal/output.hpp"

#include <memory>
#include <set>
#include <vector>

namespace whilst::cli {

/// `--output-format jsonl`: a line for each thing that the agent does. None is dropped. Instead, whatever makes more
/// of them waits for `room`.
class json_lines_output : public observer {
public:
    explicit json_lines_output(output& to) : to_(to) {}

    /// Takes the agent's secrets, and has its model wait for `room` before each request.
    void attach(agent_options& options);
    /// Waits if the reader is far behind. Cancellable.
    awaitable<void> room();
    void write(const json::object& line);
    /// The last line.
    void finish(const run_outcome& outcome);

    void on_request() override;
    void on_text(std::string_view piece) override;
    void on_reply(const message& reply, const token_usage& usage) override;
    void on_tool_call(const tool_call& call) override;
    void on_tool_result(const tool_call& call, const message& result) override;
    void on_job_started(const job_record& job) override;
    void on_job_ended(const job_record& job) override;
    void on_events(const json::array& events) override;
    void on_waiting(std::size_t jobs) override;
    void on_notice(std::string_view line) override;

private:
    class paced_model;

    void write_text(const std::string& piece);
    void discard_text();
    void write_held_ends();

    output& to_;
    std::vector<std::string> secrets_;
    piecewise_mask mask_;
    bool streamed_ = false;
    /// We hear of a matched line only when the model does, so the end of a job that may have one waits until then.
    std::vector<json::object> held_ends_;
    /// Jobs whose end has been written whilst older news of them may still be on its way to the model.
    std::set<std::string, std::less<>> ended_;
};

}  // namespace whilst::cli
