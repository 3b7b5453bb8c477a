#pragma once

#include "apps/cli/frontends/interactive/live_screen.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// Keeps the row that says what the agent is doing, and a foreground command's latest lines.
class activity {
public:
    activity(const asio::any_io_executor& executor, live_screen& screen);

    void follow(const session_event& event);
    /// The user's own command, or "" once it has ended.
    void set_own_command(std::string_view command);
    /// Runs until it is cancelled. With no command running it sets no timer.
    awaitable<void> keep_tail(agent& worker, std::span<const std::string> secrets);

    /// A call that awaits approval is not running yet.
    bool is_asking() const { return asking_; }
    /// The model has stopped, and the turn only waits for jobs.
    bool is_waiting() const { return waiting_; }

private:
    struct open_call {
        std::string id;
        std::string label;
        bool is_command = false;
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

    bool runs_command() const;
    std::vector<styled_text> rows(std::size_t width, std::size_t most) const;

    live_screen& screen_;
    condition changed_;
    std::string own_command_;
    std::string tail_;
    std::string label_;
    std::vector<open_call> calls_;
    bool asking_ = false;
    bool waiting_ = false;
};

}  // namespace whilst::cli
