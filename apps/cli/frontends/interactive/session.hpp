#pragma once

#include "frontends/interactive/activity.hpp"
#include "frontends/interactive/input_area.hpp"
#include "frontends/interactive/job_panel.hpp"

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
    /// Compacts the history as soon as the model is not at work.
    void ask_to_compact(const std::string& focus);
    /// Between turns, takes back the messages that are still queued, and shows them.
    void list_unsent();
    /// Stops the turn and every job, and drops queued messages. The model hears of it with the next message.
    void stop_everything();
    void quit();
    /// Runs `errand` beside the conversation, and shows its failure.
    void start(awaitable<void> errand);

    agent& worker() { return worker_; }
    job_panel& jobs() { return jobs_; }
    input_area& input() { return input_; }
    console& log() { return screen_.log(); }

private:
    enum class task { none, turn, compaction };

    agent_options connect(agent_options options);
    input_area::handlers key_handlers();
    awaitable<approval> approve(const approval_request& request);

    awaitable<void> converse();
    awaitable<bool> attend(task kind, awaitable<void> work);
    awaitable<void> take_turn();
    awaitable<void> compact(std::string focus);
    awaitable<void> until_work();
    awaitable<void> until_compaction_is_asked();
    awaitable<void> until_task_must_end();
    awaitable<void> until_set(const bool& flag);
    awaitable<void> until_ended();
    awaitable<void> reporting_failure(awaitable<void> work);
    awaitable<void> settle_jobs();

    void take_line(const std::string& line);
    bool interrupt();
    void stop_turn();
    void hold_model();
    void take_back();
    void settle_stop(task stopped);
    void say_unsent(const std::string& line);
    void notice_change();
    void report(const std::exception& failure);

    live_screen& screen_;
    storage place_;
    std::vector<std::string> secrets_;
    bool keeps_jobs_;
    std::shared_ptr<activity> activity_;
    input_area input_;
    agent worker_;
    job_panel jobs_;
    task_group errands_;

    condition changed_;
    task task_ = task::none;
    bool stop_task_ = false;
    bool taking_back_ = false;  ///< The agent's queue is to be emptied once the task has stopped.
    /// Kept out of that queue until then.
    std::vector<std::pair<std::string, urgency>> sent_since_stop_;
    std::optional<std::string> focus_;  ///< Of a compaction that is yet to start.
    bool held_ = false;                 ///< No turn starts until the user sends something.
    bool quitting_ = false;
    bool stays_ = false;  ///< The user has thought better of quitting.
    std::optional<close_mode> ending_;
};

}  // namespace whilst::cli
