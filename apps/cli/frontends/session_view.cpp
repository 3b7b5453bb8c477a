#include "apps/cli/frontends/session_view.hpp"

namespace whilst::cli {
namespace {

awaitable<void> put_question(session& current, const approver& ask, approval_request request) {
    commands::answer reply{request.call_id};
    try {
        reply.given = co_await ask(request);
    } catch (const std::exception& failure) {
        reply.given.reason = std::string("approval could not be asked for: ") + failure.what();
    }
    // A later question may have the same id.
    co_await throw_if_cancelled();
    current.submit(std::move(reply));
}

}  // namespace

bool concerns_user(const session_event& event) {
    return event.subagent.empty() || is_any_of<events::delegated, events::call, events::question, events::change,
                                               events::result, events::result_held, events::notice>(event);
}

void session_view::attach(session& current) {
    if (const std::size_t dropped = current.attach(); dropped > 0)
        show({"", events::notice{std::to_string(dropped) + " earlier events are not shown"}});
}

void session_view::catch_up(session& current) {
    attach(current);
    for (const session_event& event : current.take_events()) show(event);
}

awaitable<void> session_view::follow(session& current, approver ask) {
    task_group questions(current.agent().get_executor());
    std::function<void()> detach = [&] {
        catch_up(current);
        current.detach();
    };
    attach(current);
    co_await finally(finally(pump(current, ask, questions), questions.stop()), std::move(detach));
}

awaitable<void> session_view::pump(session& current, const approver& ask, task_group& questions) {
    for (;;) {
        co_await current.async_wait_for_events();
        const auto batch = current.take_events();
        const events::question* open = nullptr;
        for (const session_event& event : batch) {
            show(event);
            if (is_any_of<events::question_closed>(event)) questions.cancel();
            if (is_any_of<events::question, events::question_closed>(event))
                open = std::get_if<events::question>(&event.what);
        }
        if (open != nullptr) questions.spawn(put_question(current, ask, open->request));
        co_await room();
    }
}

}  // namespace whilst::cli
