#pragma once

#include "frontends/interactive/live_screen.hpp"
#include "terminal/timeline.hpp"

namespace whilst::cli {

/// A timeline that also keeps the status row that says what the agent is doing.
class activity : public timeline {
public:
    /// `on_change` is called when a job may have started or ended, and when the agent starts to wait.
    activity(live_screen& screen, std::function<void()> on_change);

    void on_request() override;
    void on_tool_call(const tool_call& call) override;
    void on_tool_result(const tool_call& call, const message& result) override;
    void on_job_started(const job_record& job) override;
    void on_job_ended(const job_record& job) override;
    void on_waiting(std::size_t jobs) override;

    /// Forgets the work so far, and shows `label`. Empty removes the row.
    void reset(std::string label = {});
    /// A call that awaits approval is not running yet.
    void set_asking(bool asking);
    bool is_asking() const { return asking_; }
    /// The model has stopped, and the turn only waits for jobs.
    bool is_waiting() const { return waiting_; }

private:
    struct open_call {
        std::string id;
        std::string label;
    };

    void show();

    live_screen& rows_;
    std::function<void()> on_change_;
    std::string label_;
    std::vector<open_call> calls_;  ///< A subagent's come after the call that started it.
    bool asking_ = false;
    bool waiting_ = false;
};

}  // namespace whilst::cli
