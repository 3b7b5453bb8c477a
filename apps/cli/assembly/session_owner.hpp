#pragma once

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/host.hpp"

#include <whilst/session.hpp>
#include <whilst/tools/checkpoints.hpp>

namespace whilst::cli {

/// The life cycle that the front ends share: one workspace, in which one session at a time is open with its MCP
/// servers. Call `open` and `close` for each conversation and, however those ended, `leave`.
class session_owner {
public:
    /// Opens the workspace. `on_warning` is told of what is ignored, and of servers that fail.
    session_owner(host& program, const invocation& asked, assembled_agent parts, problem_handler on_warning);

    /// Starts the servers, and opens a conversation in the mode that it was in. Empty starts a new one. Cancellable.
    awaitable<void> open(std::string conversation, session_options how);
    /// Closes the session, and stops the servers. It may be called again, and the first `mode` holds.
    awaitable<void> close(close_mode mode);
    /// After `close`, tells the user what was used, what was stopped, and what is left and how to go on with it.
    void report(console& screen, bool may_retry);
    /// Closes what is still open, and leaves the workspace.
    awaitable<void> leave();

    /// Takes the mode that was remembered for the workspace, unless one is chosen. False if there is neither.
    bool settle_mode();
    void set_mode(mode chosen);
    /// Holds from the next request, and for later conversations.
    void switch_model(std::string name);

    /// Its `storage.workspace` is where that folder is now.
    const agent_options& options();
    const http_model_options& provider() const { return parts_.provider; }
    tools::checkpoints& checkpoints() const { return dynamic_cast<tools::checkpoints&>(*parts_.options.checkpoints); }
    /// Null if there are none.
    const mcp_client* servers() const { return servers_.get(); }

    /// These need a session to have been opened.
    session& current() { return session_.value(); }
    /// False whilst the model is at work.
    bool is_at_rest();
    const supervisor& jobs() { return current().jobs(); }
    const std::string& conversation_id() { return current().agent().conversation_id(); }
    token_usage usage() { return current().agent().usage(); }
    std::size_t unread_messages() { return current().agent().unread_messages(); }

private:
    /// How things stood just before a close.
    struct ending {
        close_mode mode;
        std::vector<job_record> running;
        std::vector<std::string> stopped;
    };

    void restore_mode(std::optional<mode> last);
    void warn_if_no_undo();
    awaitable<void> name_other_conversations();
    awaitable<void> stop_servers();

    host& program_;
    invocation asked_;
    assembled_agent parts_;
    problem_handler on_warning_;
    workspace home_;
    std::shared_ptr<mcp_client> servers_;
    std::optional<session> session_;
    std::optional<ending> ending_;
    bool is_mode_chosen_;  ///< By the flags, the settings or a conversation.
    bool is_mode_given_;   ///< By `--mode` or `--yes`, which win over a continued conversation's.
};

}  // namespace whilst::cli
