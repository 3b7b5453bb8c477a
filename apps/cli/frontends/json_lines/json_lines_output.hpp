#pragma once

#include "apps/cli/frontends/json_lines/json_lines_format.hpp"
#include "apps/cli/frontends/session_view.hpp"
#include "apps/cli/terminal/output.hpp"

#include <memory>
#include <set>
#include <vector>

namespace whilst::cli {

/// `--output-format jsonl`: a line for each thing that the agent does. None is dropped. Instead, whatever makes more
/// of them waits for `room`.
class json_lines_output : public session_view {
public:
    explicit json_lines_output(output& to) : to_(to) {}

    /// Says whose events are to come.
    session_view& attach(std::vector<std::string> secrets, std::string conversation_id);

    void show(const session_event& event) override;
    awaitable<void> room() override;
    void write(const json::object& line);
    /// The last line.
    void finish(const run_outcome& outcome);

private:
    void on(const auto& /*event*/) {}
    void on(const events::text_discarded& /*event*/) { discard_text(); }
    void on(const events::request& event);
    void on(const events::text& event);
    void on(const events::reply& event);
    void on(const events::call& event);
    void on(const events::result& event);
    void on(const events::job_started& event);
    void on(const events::job_dequeued& event);
    void on(const events::job_ended& event);
    void on(const events::delivered& batch);
    void on(const events::waiting& event);
    void on(const events::notice& event);
    void on(const events::idle& event);

    void write_text(const std::string& piece);
    void discard_text();
    void write_held_ends();

    output& to_;
    std::vector<std::string> secrets_;
    std::string conversation_id_;
    piecewise_mask mask_;
    bool streamed_ = false;
    /// We hear of a matched line only when the model does, so the end of a job that may have one waits until then.
    std::vector<json::object> held_ends_;
    /// Jobs whose end has been written whilst older news of them may still be on its way to the model.
    std::set<std::string, std::less<>> ended_;
};

}  // namespace whilst::cli
