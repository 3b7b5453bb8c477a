#pragma once

#include "runtime/agent/delivery.hpp"
#include "runtime/agent/message_queue.hpp"
#include "runtime/agent/turn_taker.hpp"
#include "runtime/workspace/calls/call_sequence.hpp"

namespace whilst {

/// One agent's loop: take what has arrived, ask the model, run its calls, and sleep when it has stopped with jobs
/// pending. Its owner runs one operation at a time.
class agent_loop final : private caller {
public:
    /// The references must outlive it. `parent` is null unless this is a subagent.
    agent_loop(const agent_options& options, workspace& shared, history past, token_usage& usage, agent_loop* parent);

    awaitable<run_result> run(std::string prompt);
    awaitable<bool> compact(std::string focus);
    /// Whether a run would have something to act on.
    bool has_work();

    void send(std::string text, urgency when, std::vector<picture> pictures);
    /// Has the run in flight end as stopped by the user.
    void stop_turn();
    /// Has the operation in flight, and every later one, fail with `agent_closed`.
    void begin_closing();
    void refuse_if_closing() const;

    history& own_history() override { return history_; }
    message_queue& messages() { return messages_; }
    delivery& events() { return delivery_; }
    tool_registry& tools() { return tools_; }
    void set_name(std::string name) { name_ = std::move(name); }

private:
    struct run_state : run_progress {
        std::string prompt;
        bool stop_hook_spent = false;
        bool waiting = false;
    };

    history& root_history() override { return parent_ != nullptr ? parent_->history_ : history_; }
    std::string name() const override { return name_; }
    awaitable<void> until_needed(std::span<const std::string> watched) override;
    awaitable<std::string> delegate(subagent_spec spec, std::string id) override;

    awaitable<run_result> take_turns(std::string prompt);
    awaitable<void> close_checkpoint();
    awaitable<void> until_disturbed();
    awaitable<void> work(run_state& run);
    awaitable<void> resume();
    awaitable<void> halve_history(std::string focus, bool& compacted);
    awaitable<void> take_turn(run_state& run);
    void end_if_a_hook_says();
    awaitable<void> record_stop();
    awaitable<void> take_input(run_state& run);
    awaitable<void> set_system_prompt();
    awaitable<void> add_user_message(std::string text, std::vector<picture> pictures, run_state& run);
    awaitable<hook_output> ask_hooks(hook_event event, std::string text);
    awaitable<bool> may_stop(run_state& run);
    std::shared_ptr<const tool_snapshot> offer_tools();
    bool holds_deferred() const;
    bool has_user_input() const;
    void add_reminders();

    const agent_options& options_;
    workspace& shared_;
    token_usage& usage_;
    agent_loop* parent_;
    std::string name_;
    history history_;
    tool_registry tools_;
    message_queue messages_;
    delivery delivery_;
    call_sequence calls_;
    turn_taker turns_;
    condition disturbed_;
    bool has_resumed_ = false;
    bool has_briefed_ = false;
    bool stopping_ = false;
    bool closing_ = false;
};

}  // namespace whilst
