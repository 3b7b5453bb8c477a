#include "apps/cli/frontends/session_view.hpp"

namespace whilst::cli {

bool concerns_user(const session_event& event) {
    return event.subagent.empty() || std::holds_alternative<events::call>(event.what) ||
           std::holds_alternative<events::result>(event.what) || std::holds_alternative<events::notice>(event.what);
}

event_pump::event_pump(session& current, session_view& view, approver ask)
    : session_(current), view_(view), ask_(std::move(ask)), questions_(current.agent().get_executor()) {}

awaitable<void> event_pump::run() {
    co_await finally(pump(), questions_.stop());
}

awaitable<void> event_pump::pump() {
    for (;;) {
        co_await session_.async_wait_for_events();
        const auto batch = session_.take_events();
        const events::question* open = nullptr;
        for (const session_event& event : batch) {
            view_.show(event);
            if (const auto* asked = std::get_if<events::question>(&event.what)) open = asked;
            if (!std::holds_alternative<events::question_closed>(event.what)) continue;
            open = nullptr;
            questions_.cancel();
        }
        if (open != nullptr) questions_.spawn(answer(open->request));
        co_await view_.room();
    }
}

void event_pump::flush() {
    for (const session_event& event : session_.take_events()) view_.show(event);
}

awaitable<void> event_pump::answer(approval_request request) {
    commands::answer reply{request.call_id};
    try {
        reply.given = co_await ask_(request);
    } catch (const std::exception& failure) {
        reply.given.reason = std::string("approval could not be asked for: ") + failure.what();
    }
    // A later question may have the same id.
    co_await throw_if_cancelled();
    session_.submit(std::move(reply));
}

}  // namespace whilst::cli
