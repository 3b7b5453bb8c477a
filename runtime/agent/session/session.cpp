#include "runtime/agent/session/session_link.hpp"

#include <whilst/error.hpp>

namespace whilst {

/// Performs the actions that `session_machine` chooses.
class session::impl {
    using action = session_machine::action;
    using event = session_machine::event;

public:
    /// `where` is the executor again, or a workspace.
    impl(const asio::any_io_executor& executor, const auto& where, agent_options given, session_options options)
        : link(std::make_shared<session_link>(executor, options.only_on_messages)),
          worker(where, session_link::connect(link, std::move(given))),
          options_(options) {}
    ~impl() { link->abandon(); }

    awaitable<run_result> run(std::string prompt) {
        if (!prompt.empty()) machine_.on(event::message);
        prompt_ = std::move(prompt);
        std::function<void()> leave = [this] {
            machine_.leave();
            tell_task();
        };
        co_await finally(take_actions(), std::move(leave));
        co_return std::move(whole_);
    }

    void submit(const session_command& command) {
        std::visit([this](const auto& one) { this->obey(one); }, command);
        link->changed.notify_all();
    }

    session_status status() const {
        const action now = machine_.current();
        return {.task = now == action::turn      ? session_task::turn
                        : now == action::compact ? session_task::compaction
                                                 : session_task::none,
                .is_waiting = machine_.is_waiting_for_jobs(),
                .is_asking = link->is_asking(),
                .is_stopping = machine_.is_stopping(),
                .will_compact = machine_.will_compact()};
    }

    const std::shared_ptr<session_link> link;
    whilst::agent worker;

private:
    void obey(const commands::send& command) {
        try {
            worker.send(command.text, command.when, command.pictures, command.key);
        } catch (const error& failure) {
            if (failure.code() == errc::storage_error) tell(events::unsent{command.text});
            throw;
        }
        machine_.on(event::message);
    }

    void obey(const commands::stop& command) {
        machine_.on(event::stop);
        if (command.holds) machine_.on(event::hold);
        for (std::string& text : worker.stop_turn()) tell(events::unsent{std::move(text)});
    }

    void obey(const commands::compact& command) {
        focus_ = command.focus;
        machine_.on(event::compaction_asked);
    }

    void obey(const commands::stash& command) { worker.stash(command.text, command.key); }
    void obey(const commands::discard& command) { worker.discard(command.key); }
    void obey(const commands::post& command) { worker.post(command.event); }
    void obey(const commands::answer& command) { link->answer(command); }
    void obey(const commands::set_model& command) { worker.set_model(command.chosen); }
    void obey(commands::set_mode command) { worker.set_mode(command.chosen); }
    void obey(commands::promote /*command*/) {
        if (!worker.jobs().promote()) tell(events::notice{"no foreground command can become a job"});
    }
    void obey(commands::pause /*command*/) { machine_.on(event::pause); }
    void obey(commands::cancel_jobs /*command*/) { machine_.on(event::cancellation_asked); }
    void obey(commands::finish /*command*/) { machine_.on(event::finish); }

    void tell(auto happened) { link->push({"", std::move(happened)}); }

    /// One task never follows another without a `none` between them.
    void tell_task() {
        const session_task now = status().task;
        if (std::exchange(told_task_, now) != session_task::none) tell(events::task_changed{session_task::none});
        if (now != session_task::none) tell(events::task_changed{now});
        link->changed.notify_all();
    }

    awaitable<void> take_actions() {
        for (action next = machine_.next(); next != action::end; next = machine_.next()) {
            tell_task();
            co_await first_of(reporting_failure(next), link->changed.until([this] { return machine_.breaks_off(); }));
        }
    }

    awaitable<void> reporting_failure(action chosen) {
        try {
            if (chosen == action::wait) co_await wait_for_work();
            if (chosen == action::turn) co_await take_turn();
            if (chosen == action::compact) co_await compact();
            if (chosen == action::cancel_jobs) co_await worker.jobs().async_cancel_all();
        } catch (const std::exception& failure) {
            const std::string code = code_of(failure);
            const bool is_over = code == errc::agent_closed || is_cancellation(std::current_exception());
            if (options_.ends_on_failure || is_over) throw;
            tell(events::failed{code, failure.what()});
            // Other failures may leave their input queued, and would recur at once.
            const bool may_recur = code != errc::model_failed && code != errc::turn_limit;
            if (may_recur && chosen != action::compact) machine_.on(event::hold);
        }
    }

    awaitable<void> wait_for_work() {
        if (machine_.take_idle_notice()) tell(events::idle{std::exchange(since_idle_, {})});
        while (machine_.is_held() && !link->is_closing) co_await link->changed.wait();
        co_await worker.async_wait_for_work();
        machine_.on(event::work_found);
    }

    awaitable<void> take_turn() {
        run_result latest = co_await worker.async_run(std::exchange(prompt_, {}));
        if (!latest.text.empty()) since_idle_ = whole_.text = std::move(latest.text);
        whole_.usage += latest.usage;
        whole_.stopped = latest.stopped;
    }

    awaitable<void> compact() {
        const bool compacted = co_await worker.async_compact(focus_);
        if (!compacted && !machine_.is_stopping()) tell(events::notice{"there is nothing to compact"});
    }

    session_machine& machine_ = link->machine;
    session_options options_;
    session_task told_task_ = session_task::none;
    std::string prompt_;
    std::string focus_;
    std::string since_idle_;
    run_result whole_;
};

session::session(const asio::any_io_executor& executor, agent_options agent, session_options options)
    : executor_(executor), state_(std::make_shared<impl>(executor, executor, std::move(agent), options)) {}

session::session(const workspace& home, agent_options agent, session_options options)
    : executor_(home.get_executor()), state_(std::make_shared<impl>(executor_, home, std::move(agent), options)) {}

awaitable<run_result> session::run(state self, std::string prompt) {
    co_return co_await self->run(std::move(prompt));
}

void session::submit(const session_command& command) {
    state_->submit(command);
}

awaitable<void> session::submit_with_room(state self, session_command command) {
    for (;; co_await self->link->changed.wait()) {
        try {
            co_return self->submit(command);
        } catch (const error& failure) {
            if (failure.code() != errc::inbox_full) throw;
        }
    }
}

awaitable<job_record> session::run_command(state self, std::string command) {
    job_spec spec{.command = command, .timeout = std::chrono::hours(24)};
    const foreground_options in_place;
    job_record ran = co_await self->worker.jobs().async_run(std::move(spec), in_place);
    // JSON may double the size of both.
    json::object fields{{"command", text::keep_ends(command, 2000)},
                        {"outcome", job_outcome(ran)},
                        {"output", text::keep_ends(ran.end.value().content, 12'000)}};
    const commands::post news{{.kind = "user_ran_command", .fields = std::move(fields), .quiet = true}};
    if (const auto failure = try_to([&] { self->submit(news); }))
        self->link->push(
            {"", events::notice{std::string("the model will not hear of that command: ") + failure->what()}});
    co_return ran;
}

awaitable<void> session::await_events(state self) {
    while (!self->link->has_events()) co_await self->link->changed.wait();
}

awaitable<void> session::await_idle(state self) {
    session_link& link = *self->link;
    while (!link.is_closing && (!link.machine.is_idle() || link.has_events())) co_await link.changed.wait();
    if (link.is_closing) throw error(errc::agent_closed, "the agent is closed");
}

std::vector<session_event> session::take_events() {
    return state_->link->take();
}

void session::detach() {
    state_->link->detach();
}

std::size_t session::attach() {
    return state_->link->attach();
}

session_status session::status() const {
    return state_->status();
}

const supervisor& session::jobs() const {
    return state_->worker.jobs();
}

agent& session::agent() {
    return state_->worker;
}

}  // namespace whilst
