#pragma once

#include <whilst/session.hpp>

namespace whilst::cli {

template <typename... Kinds>
bool is_any_of(const session_event& event) {
    return (std::holds_alternative<Kinds>(event.what) || ...);
}

/// Shows a session's events to a person or a program.
class session_view {
public:
    virtual ~session_view() = default;

    virtual void show(const session_event& event) = 0;
    /// Waits if the reader is far behind, which holds the next model request back. Cancellable.
    virtual awaitable<void> room() { co_return; }

    /// Attaches, shows each event and has `ask` answer each question. When it is cancelled, it detaches.
    awaitable<void> follow(session& current, approver ask);
    /// Attaches, and shows what has happened so far. It answers no question, so it is for a session that is ending.
    void catch_up(session& current);

private:
    void attach(session& current);
    awaitable<void> pump(session& current, const approver& ask, task_group& questions);
};

/// Whether an event is the user's business. A subagent's words are for its parent.
bool concerns_user(const session_event& event);

/// Calls whichever of `handlers` takes this kind of event, if any does.
template <typename... Handlers>
void visit_event(const session_event& event, Handlers... handlers) {
    struct overloaded : Handlers... {
        using Handlers::operator()...;
    };
    const overloaded all{handlers...};
    const auto handle = [&all](const auto& one) {
        if constexpr (std::is_invocable_v<const overloaded&, decltype(one)>) all(one);
    };
    std::visit(handle, event.what);
}

}  // namespace whilst::cli
