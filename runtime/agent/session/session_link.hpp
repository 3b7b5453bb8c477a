#pragma once

#include "runtime/agent/session/session_machine.hpp"

#include <whilst/session.hpp>

#include <deque>

namespace whilst {

/// What passes between a session's agent and its view: the events, and the open question. The agent's observer and
/// approver share it with the session, since a background subagent may outlive that.
class session_link {
public:
    session_link(const asio::any_io_executor& executor, bool only_on_messages)
        : machine(only_on_messages), changed(executor) {}

    /// Has the agent report here and, unless it has an approver, ask here.
    static agent_options connect(const std::shared_ptr<session_link>& self, agent_options given);

    void push(session_event event);
    bool has_events() const { return !ready_.empty(); }
    std::vector<session_event> take();
    void detach();
    std::size_t attach();
    /// The session has gone, so nobody will ever take an event or answer.
    void abandon();

    bool is_asking() const { return question_.has_value(); }
    void answer(commands::answer command);

    session_machine machine;
    condition changed;
    bool is_closing = false;

private:
    enum class viewer { attached, detached, gone };

    static awaitable<approval> ask(const std::shared_ptr<session_link>& self, const approval_request& request);
    void keep(session_event event);

    viewer view_ = viewer::attached;
    std::vector<session_event> ready_;
    std::deque<session_event> kept_;  ///< Whilst no view is attached.
    std::size_t kept_bytes_ = 0;
    std::size_t dropped_ = 0;
    std::optional<session_event> question_;
    std::optional<approval> answer_;
};

}  // namespace whilst
