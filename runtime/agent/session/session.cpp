#include "runtime/agent/session/event_stream.hpp"

#include <whilst/error.hpp>

namespace whilst {

class session::impl {
public:
    /// `where` is the executor again, or a workspace.
    impl(const asio::any_io_executor& executor, const auto& where, agent_options given, session_options options)
        : queue(std::make_shared<session_events>(executor)),
          worker(where, connect(std::move(given))),
          options_(options) {}

    awaitable<run_result> run(std::string prompt) {
        // The first turn may also have a conversation to go on with.
        for (bool has_work = true;;) {
            if (focus_) {
                co_await perform(session_task::compaction, compact(*std::exchange(focus_, std::nullopt)));
            } else if ((has_work || has_message_) && !is_held_) {
                has_message_ = false;
                has_work = co_await perform(session_task::turn, take_turn(std::exchange(prompt, {})));
            } else if (is_finishing_) {
                co_return std::move(whole_);
            } else {
                announce_idle();
                const std::size_t first = co_await first_of(until_work(), until_commanded());
                has_work = first == 0;
            }
        }
    }

    void obey(commands::send command) {
        worker.send(std::move(command.text), command.when);
        has_message_ = true;
        is_held_ = false;
    }

    void obey(commands::stop command) {
        focus_.reset();
        is_stopping_ = task != session_task::none;
        is_held_ = is_held_ || command.holds;
        has_message_ = false;
        for (std::string& text : worker.stop_turn()) tell(events::unsent{std::move(text)});
    }

    void obey(commands::pause /*command*/) {
        focus_.reset();
        is_held_ = is_pausing_ = true;
    }

    void obey(commands::compact command) { focus_ = std::move(command.focus); }
    void obey(commands::finish /*command*/) { is_finishing_ = true; }

    void obey(commands::answer command) {
        if (command.call_id == open_question_ && !answer_) answer_ = std::move(command.given);
    }

    std::shared_ptr<session_events> queue;
    whilst::agent worker;
    session_task task = session_task::none;

private:
    agent_options connect(agent_options given) {
        given.observer = std::make_shared<event_stream>(queue, "");
        if (!given.approver) given.approver = std::bind_front(&impl::ask, this);
        return given;
    }

    void tell(auto event) { queue->push({"", std::move(event)}); }
    awaitable<void> changed() const { return queue->changed.wait(); }

    /// True if the work was paused, and is to go on afterwards.
    awaitable<bool> perform(session_task kind, awaitable<void> work) {
        queue->is_waiting_for_jobs = is_stopping_ = is_pausing_ = false;
        tell(events::task_changed{task = kind});
        std::size_t first = 0;
        std::function<void()> leave = [this] { tell(events::task_changed{task = session_task::none}); };
        co_await finally(assign(first, first_of(reporting_failure(std::move(work)), until_pause())), std::move(leave));
        co_return first == 1;
    }

    // A turn that only waits for jobs loses nothing by a pause. One that is being stopped has to store that.
    awaitable<void> until_pause() {
        while (is_stopping_ || !(is_pausing_ || (focus_ && queue->is_waiting_for_jobs))) co_await changed();
    }

    awaitable<void> reporting_failure(awaitable<void> work) {
        try {
            co_await std::move(work);
        } catch (const std::exception& failure) {
            const auto* known = dynamic_cast<const error*>(&failure);
            const std::string code = known != nullptr ? known->code() : "";
            const bool is_over = code == errc::agent_closed || is_cancellation(std::current_exception());
            if (options_.ends_on_failure || is_over) throw;
            tell(events::failed{code, failure.what()});
            // Other failures may leave their input queued, and would recur at once.
            const bool may_recur = code != errc::model_failed && code != errc::turn_limit;
            is_held_ = is_held_ || (task == session_task::turn && may_recur);
        }
    }

    awaitable<void> take_turn(std::string prompt) {
        run_result latest = co_await worker.async_run(std::move(prompt));
        if (!latest.text.empty()) since_idle_ = whole_.text = std::move(latest.text);
        whole_.usage += latest.usage;
        whole_.stopped = latest.stopped;
    }

    awaitable<void> compact(std::string focus) {
        const bool compacted = co_await worker.async_compact(std::move(focus));
        if (!compacted && !is_stopping_) tell(events::notice{"there is nothing to compact"});
    }

    void announce_idle() {
        if (std::exchange(requests_at_idle_, queue->requests) == queue->requests) return;
        tell(events::idle{std::exchange(since_idle_, {})});
    }

    awaitable<void> until_work() {
        do {
            while (is_held_ && !queue->is_closing) co_await changed();
            co_await worker.async_wait_for_work();
        } while (is_held_);
    }

    awaitable<void> until_commanded() {
        while (!focus_ && !is_finishing_) co_await changed();
    }

    awaitable<void> until_answered() {
        while (!answer_) co_await changed();
    }

    awaitable<approval> ask(const approval_request& request) {
        const std::string subagent = request.agent_id == worker.conversation_id() ? "" : request.agent_id;
        open_question_ = request.call_id;
        answer_.reset();
        queue->push({subagent, events::question{request}});
        std::function<void()> close = [&] { queue->push({subagent, events::question_closed{request.call_id}}); };
        co_await finally(until_answered(), std::move(close));
        co_return *answer_;
    }

    session_options options_;
    run_result whole_;
    std::string since_idle_;
    std::uint64_t requests_at_idle_ = 0;
    std::optional<std::string> focus_;  ///< Of a compaction that is yet to start.
    std::string open_question_;
    std::optional<approval> answer_;
    bool has_message_ = false;  ///< One has been sent since the last turn began, perhaps too late for it.
    bool is_held_ = false;
    bool is_stopping_ = false;
    bool is_pausing_ = false;
    bool is_finishing_ = false;
};

session::session(const asio::any_io_executor& executor, agent_options agent, session_options options)
    : executor_(executor), state_(std::make_shared<impl>(executor, executor, std::move(agent), options)) {}

session::session(const workspace& home, agent_options agent, session_options options)
    : executor_(home.get_executor()), state_(std::make_shared<impl>(executor_, home, std::move(agent), options)) {}

awaitable<run_result> session::run(state self, std::string prompt) {
    co_return co_await self->run(std::move(prompt));
}

void session::submit(session_command command) {
    std::visit([this](auto& one) { state_->obey(std::move(one)); }, command);
    state_->queue->changed.notify_all();
}

awaitable<void> session::submit_with_room(state self, session_command command) {
    for (;; co_await self->queue->changed.wait()) {
        try {
            std::visit([&](const auto& one) { self->obey(one); }, command);
            co_return self->queue->changed.notify_all();
        } catch (const error& failure) {
            if (failure.code() != errc::inbox_full) throw;
        }
    }
}

awaitable<void> session::await_events(state self) {
    while (self->queue->waiting.empty()) co_await self->queue->changed.wait();
}

std::vector<session_event> session::take_events() {
    state_->queue->changed.notify_all();
    return std::exchange(state_->queue->waiting, {});
}

session_task session::task() const {
    return state_->task;
}

agent& session::agent() {
    return state_->worker;
}

}  // namespace whilst
