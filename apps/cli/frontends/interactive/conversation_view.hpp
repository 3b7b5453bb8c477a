#pragma once

#include "frontends/interactive/activity.hpp"
#include "frontends/interactive/input_area.hpp"
#include "frontends/interactive/job_panel.hpp"
#include "frontends/timeline.hpp"

namespace whilst::cli {

/// A session as the person at a terminal sees and drives it.
class conversation_view : private session_view {
public:
    /// With `keeps_jobs`, quitting leaves the jobs running without asking.
    conversation_view(const asio::any_io_executor& executor, live_screen& screen, agent_options options,
                      bool keeps_jobs);

    /// Serves the user until they quit. Cancellable.
    awaitable<void> run();
    /// What the user chose for the jobs. `cancel` if they were not asked.
    close_mode ending() const { return ending_.value_or(close_mode::cancel); }
    /// Once the agent is closed, shows its last events and the messages that were never sent.
    void show_the_rest();

    void send(const std::string& text, urgency when) { session_.submit(commands::send{text, when}); }
    void ask_to_compact(const std::string& focus);
    /// Stops the turn and every job, and drops queued messages.
    void stop_everything();
    void quit();
    /// Runs `errand` beside the conversation, and shows its failure.
    void start(awaitable<void> errand);

    agent& worker() { return session_.agent(); }
    job_panel& jobs() { return jobs_; }
    input_area& input() { return input_; }
    console& log() { return screen_.log(); }

private:
    void show(const session_event& event) override;
    input_area::handlers key_handlers();
    awaitable<approval> approve(const approval_request& request);
    awaitable<void> until_set(const bool& flag);
    awaitable<void> until_ended();
    awaitable<void> reporting_failure(awaitable<void> work);
    awaitable<void> ask_about_jobs();
    void take_line(const std::string& line);
    bool interrupt();
    void stop_turn();
    void stop(bool holds);
    void report(std::string_view failure);

    live_screen& screen_;
    storage place_;
    std::vector<std::string> secrets_;
    bool keeps_jobs_;
    timeline timeline_;
    activity activity_;
    input_area input_;
    session session_;
    event_pump events_;
    job_panel jobs_;
    task_group errands_;
    condition changed_;
    bool is_stopping_ = false;
    bool awaits_compaction_ = false;
    bool quitting_ = false;
    bool stays_ = false;  ///< The user has thought better of quitting.
    std::optional<close_mode> ending_;
};

}  // namespace whilst::cli
