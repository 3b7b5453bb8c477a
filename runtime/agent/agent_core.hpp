#pragma once

#include "agent/delivery.hpp"
#include "calls/pipeline.hpp"
#include "conversation/compactor.hpp"

namespace whilst {

/// The loop: take what has arrived, ask the model, run its calls, and sleep when it has stopped with jobs pending.
class agent_core {
public:
    agent_core(asio::any_io_executor executor, agent_options options);
    /// A subagent. It keeps no log, and runs its commands through its parent's supervisor.
    agent_core(const agent_services& parent, agent_options options);
    ~agent_core();

    awaitable<run_result> run(std::string prompt);
    awaitable<bool> compact(std::string focus);
    awaitable<void> await_work();
    awaitable<void> close(close_mode mode);
    void send(std::string text, urgency when);
    void post(host_event event);
    std::vector<std::string> withdraw();

    const std::string& conversation_id() const { return history_.id(); }
    token_usage usage() const { return usage_; }
    supervisor& jobs() { return jobs_; }

private:
    struct run_state {
        std::string prompt;
        run_result result;
        std::size_t turns = 0;
        int cuts_in_a_row = 0;
        bool stop_hook_spent = false;
        bool waiting = false;
    };

    // agent_core.cpp: what the host asks for.
    supervisor_options supervisor_settings();
    awaitable<void> alone(awaitable<void> task);
    awaitable<void> compact_now(std::string focus, bool& compacted);
    void refuse_if_closed() const;

    // loop.cpp: one run.
    awaitable<void> work_until_done(run_state& run);
    awaitable<void> until_disturbed();
    awaitable<void> work(run_state& run);
    awaitable<void> resume();
    awaitable<void> take_input(run_state& run);
    awaitable<void> add_user_message(std::string text, run_state& run);
    awaitable<void> take_turn(run_state& run);
    awaitable<model_reply> ask_model();
    awaitable<bool> may_stop(run_state& run);
    bool holds_deferred() const;
    bool has_user_input() const;
    void add_reminders();

    asio::any_io_executor executor_;
    agent_options options_;
    history history_;
    message_queue messages_;
    hook_runner hooks_;
    supervisor jobs_;
    agent_services services_;
    pipeline pipeline_;
    delivery delivery_;
    compactor compactor_;

    token_usage usage_;
    condition changed_;
    bool resumed_ = false;
    bool running_ = false;
    bool closing_ = false;
    bool closed_ = false;
};

}  // namespace whilst
