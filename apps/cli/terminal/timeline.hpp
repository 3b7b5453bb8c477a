#pragma once

#include "terminal/console.hpp"

#include <whilst/observer.hpp>

#include <set>
#include <string>

namespace whilst::cli {

/// Shows the model's text as it arrives, and a line for each thing that the agent does.
class timeline : public observer {
public:
    explicit timeline(console& screen) : screen_(screen) {}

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
    console& screen_;
    bool streamed_ = false;
    /// The calls of this reply that became jobs. Their placeholders tell a person nothing new.
    std::set<std::string> job_calls_;
};

}  // namespace whilst::cli
