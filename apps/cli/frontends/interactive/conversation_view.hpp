#pragma once

#include "apps/cli/frontends/interactive/activity.hpp"
#include "apps/cli/frontends/interactive/chat_log.hpp"
#include "apps/cli/frontends/interactive/controls.hpp"
#include "apps/cli/frontends/interactive/input_area.hpp"
#include "apps/cli/frontends/interactive/job_panel.hpp"
#include "apps/cli/frontends/session_view.hpp"

namespace whilst::cli {

/// A session as the person at a terminal sees and drives it.
class conversation_view : private session_view {
public:
    /// With `keeps_jobs`, quitting leaves the jobs running without asking.
    conversation_view(const asio::any_io_executor& executor, live_screen& screen, assembled_agent assembled,
                      bool keeps_jobs);

    /// Serves the user until they leave, starting with `first_message` if there is one. Cancellable.
    awaitable<void> run(std::string first_message);
    /// The conversation that the user left this one for, or "" for a new one.
    const std::optional<std::string>& next() const { return next_; }
    /// What was sent after leaving for another conversation.
    const std::string& message_for_next() const { return message_for_next_; }
    /// What the user chose for the jobs. `cancel` if they were not asked.
    close_mode ending() const { return ending_.value_or(close_mode::cancel); }
    /// Once the agent is closed, shows its last events and the messages that were never sent.
    void show_the_rest();

    /// With the files that it mentions. Those in `appendix`, which is not the user's own text, do not count.
    void send(const std::string& text, urgency when, const std::string& appendix = {});
    /// No turn starts meanwhile, nor afterwards until the next message.
    awaitable<void> undo();
    void ask_to_compact(const std::string& focus);
    /// Stops the turn and every job, and drops queued messages.
    void stop_everything();
    void leave(std::optional<std::string> next = {});
    awaitable<void> resume(std::string name);
    /// False whilst the model is at work.
    bool is_at_rest() const { return session_.task() == session_task::none || activity_.is_waiting(); }
    /// Runs `errand` beside the conversation, and shows its failure.
    void start(awaitable<void> errand);

    agent& worker() { return session_.agent(); }
    job_panel& jobs() { return jobs_; }
    controls& settings() { return controls_; }
    chat_log& chat() { return chat_; }
    input_area& input() { return input_; }
    std::size_t width() const { return screen_.width(); }
    console& log() { return screen_.log(); }

private:
    void show(const session_event& event) override;
    awaitable<void> room() override { return screen_.stream().drain(); }
    input_area::handlers key_handlers();
    awaitable<approval> approve(const approval_request& request);
    awaitable<void> open(std::string first_message);
    awaitable<void> run_own_commands();
    awaitable<void> obey_held_lines();
    awaitable<void> until_set(const bool& flag);
    awaitable<void> until_ended();
    awaitable<void> reporting_failure(awaitable<void> work);
    awaitable<void> ask_about_jobs();
    void take_line(const std::string& line);
    void obey(const std::string& line);
    bool interrupt();
    void stop_turn();
    void stop(bool holds);
    void report(std::string_view failure);

    live_screen& screen_;
    bool keeps_jobs_;
    chat_log chat_;
    activity activity_;
    input_area input_;
    controls controls_;
    const storage& place_;
    const std::vector<std::string>& secrets_;
    session session_;
    event_pump events_;
    job_panel jobs_;
    task_group errands_;
    task_group own_commands_;
    std::deque<std::string> held_lines_;  ///< The user's own command, and what was typed whilst it ran.
    token_usage last_usage_;
    std::int64_t turn_began_at_ = 0;
    std::optional<std::string> next_;
    std::string message_for_next_;
    condition changed_;
    bool is_stopping_ = false;
    bool awaits_compaction_ = false;
    bool quitting_ = false;
    bool stays_ = false;  ///< The user has thought better of quitting.
    std::optional<close_mode> ending_;
};

}  // namespace whilst::cli
