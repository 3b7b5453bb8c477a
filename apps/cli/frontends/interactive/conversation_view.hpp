#pragma once

#include "apps/cli/assembly/session_owner.hpp"
#include "apps/cli/frontends/interactive/activity.hpp"
#include "apps/cli/frontends/interactive/chat_log.hpp"
#include "apps/cli/frontends/interactive/job_panel.hpp"

namespace whilst::cli {

/// A session as the person at a terminal sees and drives it.
class conversation_view : public session_view {
public:
    /// `owner` has a session open. With `keeps_jobs`, quitting leaves the jobs running without asking.
    conversation_view(live_screen& screen, session_owner& owner, bool keeps_jobs);

    /// Serves the user until they leave, starting with `first_message` if there is one. Cancellable.
    awaitable<void> run(std::string first_message);
    /// The conversation that the user left this one for, or "" for a new one.
    const std::optional<std::string>& next() const { return next_; }
    /// What was sent after leaving for another conversation.
    const std::string& message_for_next() const { return message_for_next_; }
    /// What the user chose for the jobs. `cancel` if they were not asked.
    close_mode ending() const { return ending_.value_or(close_mode::cancel); }

    /// Sends `text` with the files that it mentions. `appendix` is not the user's own, so its mentions do not count.
    void send(const std::string& text, urgency when, const std::string& appendix = {}, const std::string& key = {});
    /// Stops the turn and every job, and takes back the unread messages.
    void stop_everything();
    void leave(std::optional<std::string> next = {});
    /// Runs `errand` beside the conversation, and shows its failure.
    void start(awaitable<void> errand);

    session_owner& owner() { return owner_; }
    job_panel& jobs() { return jobs_; }
    chat_log& chat() { return chat_; }
    input_area& input() { return input_; }
    std::size_t width() const { return screen_.width(); }
    console& log() { return screen_.log(); }

private:
    /// The user's own command, or a message that was typed whilst one ran, which the inbox keeps under `key`.
    struct held_line {
        std::string text;
        std::string key{};
    };

    void show(const session_event& event) override;
    awaitable<void> room() override { return screen_.stream().drain(); }
    input_area::handlers key_handlers();
    awaitable<approval> approve(const approval_request& request);
    awaitable<void> open(std::string first_message);
    awaitable<void> run_own_commands();
    awaitable<void> obey_held_lines();
    awaitable<void> run_own_command(std::string command);
    awaitable<void> until_left();
    awaitable<void> reporting_failure(awaitable<void> work);
    awaitable<void> ask_about_jobs();
    void take_line(const std::string& line);
    void hold(const std::string& line);
    void take_back_held_lines();
    void obey(const std::string& line, const std::string& key = {});
    bool interrupt();
    void stop_turn();
    void stop(bool holds);
    void report(std::string_view failure);

    live_screen& screen_;
    session_owner& owner_;
    session& session_ = owner_.current();
    const storage& place_ = owner_.options().storage;
    const std::vector<std::string>& secrets_ = owner_.options().secrets;
    const asio::any_io_executor executor_ = owner_.jobs().get_executor();
    bool keeps_jobs_;
    chat_log chat_{screen_};
    activity activity_{session_, screen_};
    input_area input_{executor_, screen_, key_handlers()};
    job_panel jobs_{session_, screen_, secrets_};
    task_group errands_{executor_};
    task_group own_commands_{executor_};
    condition changed_{executor_};
    std::deque<held_line> held_lines_;
    token_usage last_usage_;
    std::optional<std::int64_t> task_began_at_;  ///< Empty once the user has stopped it.
    std::optional<std::string> next_;
    std::string message_for_next_;
    bool quitting_ = false;
    bool stays_ = false;  ///< The user has thought better of quitting.
    std::optional<close_mode> ending_;
};

}  // namespace whilst::cli
