#pragma once

#include "test/support/agent_rig.hpp"

#include <whilst/session.hpp>

#include <doctest/doctest.h>

#include <array>

namespace whilst::test {

/// A session whose events are taken as they come, and whose questions are the test's to answer.
struct session_rig : agent_rig {
    session_rig() { options.approver = nullptr; }

    ~session_rig() {
        if (current) run(current->agent().async_close());
        settle();
    }

    void allow_everything() {
        options.policy = [](const action&) { return ruling{permission::allow}; };
    }

    void open(std::string prompt = "Do the task.", session_options how = {}) {
        options.model = model;
        current.emplace(executor(), options, how);
        running = start(current->async_run(std::move(prompt)));
        if (reads_events) read();
    }

    /// Takes events until no more come.
    void read() {
        for (bool any = true; any;) {
            settle();
            const auto batch = current->take_events();
            seen.insert(seen.end(), batch.begin(), batch.end());
            any = !batch.empty();
        }
    }

    /// Forgets the events so far.
    void submit(const session_command& command) {
        seen.clear();
        current->submit(command);
        read();
    }

    void will_hang() {
        model->then([this](const model_request& request) -> awaitable<model_reply> {
            request.on_text("Let me");
            co_await time->sleep(std::chrono::hours(1));
            co_return model_reply{};
        });
    }

    /// The events' names. A subagent's are in brackets.
    std::string story() const {
        constexpr std::array names{"request",     "text",        "text_discarded",  "reply",        "call",
                                   "result",      "job_started", "job_ended",       "delivered",    "waiting",
                                   "notice",      "question",    "question_closed", "task_changed", "idle",
                                   "failed",      "unsent",      "job_dequeued",    "reasoning",    "change",
                                   "result_held", "delegated"};
        static_assert(names.size() == std::variant_size_v<decltype(session_event::what)>);
        std::string told;
        for (const session_event& event : seen) {
            const std::string name = names.at(event.what.index());
            told += (told.empty() ? "" : " ") + (event.subagent.empty() ? name : "[" + name + "]");
        }
        return told;
    }

    template <typename Event>
    std::vector<Event> all() const {
        std::vector<Event> found;
        for (const session_event& event : seen) {
            if (const auto* one = std::get_if<Event>(&event.what)) found.push_back(*one);
        }
        return found;
    }

    std::optional<session> current;
    pending<run_result> running;
    std::vector<session_event> seen;
    bool reads_events = true;
};

}  // namespace whilst::test
