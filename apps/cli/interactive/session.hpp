#pragma once

#include "interactive/input_area.hpp"
#include "interactive/job_panel.hpp"

namespace whilst::cli {

/// One conversation between the person at a terminal and an agent.
class session {
public:
    /// With `keeps_jobs`, quitting leaves the jobs running without asking.
    session(const asio::any_io_executor& executor, live_screen& screen, agent_options options, bool keeps_jobs);

    /// Serves the user until they quit. Cancellable.
    awaitable<void> run();
    /// What the user chose for the jobs. `cancel` if they were not asked.
    close_mode ending() const { return ending_.value_or(close_mode::cancel); }

    void send(const std::string& text, urgency when);
    /// Stops the turn and every job. The model hears of it with the next message.
    void stop_everything();
    void quit();
    /// Runs `errand` beside the conversation, and shows its failure.
    void start(awaitable<void> errand);

    agent& worker() { return worker_; }
    job_panel& jobs() { return jobs_; }
    input_area& input() { return input_; }
    console& log() { return screen_.log(); }

private:
    agent_options connect(agent_options options);
    input_area::handlers key_handlers();
    awaitable<approval> approve(const approval_request& request);

    awaitable<void> converse();
    awaitable<void> take_turn();
    awaitable<void> until_set(const bool& flag);
    awaitable<void> until_ended();
    awaitable<void> reporting_failure(awaitable<void> work);
    awaitable<void> settle_jobs();

    void take_line(const std::string& line);
    bool interrupt();
    void hold_model();
    void report(const std::exception& failure);

    live_screen& screen_;
    storage place_;
    std::vector<std::string> secrets_;
    bool keeps_jobs_;
    input_area input_;
    agent worker_;
    job_panel jobs_;
    task_group errands_;

    condition changed_;
    bool in_turn_ = false;
    bool stop_turn_ = false;
    bool held_ = false;  ///< No turn starts until the user sends something.
    bool quitting_ = false;
    bool stays_ = false;  ///< The user has thought better of quitting.
    std::optional<close_mode> ending_;
};

}  // namespace whilst::cli
