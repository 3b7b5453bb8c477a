#pragma once

#include <whilst/session.hpp>

namespace whilst::cli {

/// Shows a session's events to a person or a program.
class session_view {
public:
    virtual ~session_view() = default;

    virtual void show(const session_event& event) = 0;
    /// Waits if the reader is far behind, which holds the next model request back. Cancellable.
    virtual awaitable<void> room() { co_return; }
};

/// Whether an event is the user's business. A subagent's words are for its parent.
bool concerns_user(const session_event& event);

/// Gives a session's events to a view, and its questions to an approver.
class event_pump {
public:
    event_pump(session& current, session_view& view, approver ask);

    /// Runs until it is cancelled.
    awaitable<void> run();
    /// Shows what has happened since, as when the agent was closed.
    void flush();

private:
    awaitable<void> pump();
    awaitable<void> answer(approval_request request);

    session& session_;
    session_view& view_;
    approver ask_;
    task_group questions_;
};

}  // namespace whilst::cli
