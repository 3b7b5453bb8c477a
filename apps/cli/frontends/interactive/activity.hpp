#pragma once

#include "apps/cli/frontends/interactive/live_screen.hpp"

#include <whilst/session.hpp>

namespace whilst::cli {

/// Keeps the rows that say what the agent is doing, and a foreground command's latest lines.
class activity {
public:
    activity(session& current, live_screen& screen);

    void follow(const session_event& event);
    /// The user's own command, or "" once it has ended.
    void set_own_command(std::string_view command);
    /// Runs until it is cancelled. With no command running it sets no timer.
    awaitable<void> keep_tail(std::span<const std::string> secrets);

private:
    struct open_call {
        std::string id;
        std::string label;
        bool is_command = false;
    };

    void reset(std::string label);
    void close(const std::string& call_id);
    bool runs_command() const;
    std::vector<styled_text> rows(std::size_t width, std::size_t most) const;
    std::vector<styled_text> rows_of_calls(std::vector<styled_text> last, std::size_t width, std::size_t most) const;

    session& session_;
    live_screen& screen_;
    condition changed_;
    std::string own_command_;
    std::string tail_;
    std::string label_;
    std::vector<open_call> calls_;
};

}  // namespace whilst::cli
