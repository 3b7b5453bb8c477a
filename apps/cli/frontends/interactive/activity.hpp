#pragma once

#include "frontends/interactive/live_screen.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// Keeps the status row that says what the agent is doing.
class activity {
public:
    explicit activity(live_screen& screen) : rows_(screen) {}

    void follow(const session_event& event);

    /// A call that awaits approval is not running yet.
    bool is_asking() const { return asking_; }
    /// The model has stopped, and the turn only waits for jobs.
    bool is_waiting() const { return waiting_; }

private:
    struct open_call {
        std::string id;
        std::string label;
    };

    void on(const auto& /*event*/) {}
    void on(const events::request& /*event*/) { reset("thinking"); }
    void on(const events::call& event);
    void on(const events::result& event);
    void on(const events::waiting& event);
    void on(const events::question& /*event*/) { asking_ = true; }
    void on(const events::question_closed& /*event*/) { asking_ = false; }
    void on(const events::task_changed& event);
    void reset(std::string label);

    live_screen& rows_;
    std::string label_;
    std::vector<open_call> calls_;  ///< A subagent's come after the call that started it.
    bool asking_ = false;
    bool waiting_ = false;
};

}  // namespace whilst::cli
