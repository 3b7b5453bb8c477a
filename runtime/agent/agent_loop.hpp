#pragma once

#include "runtime/agent/delivery.hpp"
#include "runtime/agent/message_queue.hpp"
#include "runtime/agent/turn_taker.hpp"
#include "runtime/workspace/calls/call_sequence.hpp"

#include <set>

namespace whilst {

/// One agent's loop: take what has arrived, ask the model, run its calls, and sleep when it has stopped with jobs
/// pending. Its owner runs one operation at a time.
class agent_loop : public guest, public std::enable_shared_from_this<agent_loop> {
public:
    /// `parent`, which must outlive it, is null unless this is a subagent. `name` is a subagent's, for people.
    agent_loop(const workspace& home, agent_options given, history past, agent_loop* parent = nullptr,
               std::string name = {});

    awaitable<run_result> run(std::string prompt);
    awaitable<bool> compact(std::string focus);
    /// Whether a run would have something to act on.
    bool has_work();
    /// Waits until `has_work` may have changed.
    awaitable<void> sleep() { return alongside(delivery_.sleep(), watch_inbox()); }
    void wake() { delivery_.wake(); }

    /// Stores a message or an event from this process, and queues it. Throws as `agent::send` does.
    void accept(inbox_item item);
    /// Stores a message without queueing it, so that only a later process would read it.
    void stash(inbox_item message);
    /// Undoes `stash`, unless the message has been queued or read since.
    void discard_stashed(const std::string& id);
    /// Takes back the messages that are waiting, oldest first.
    std::vector<std::string> withdraw();
    std::size_t unread_messages() const { return messages_.size() + stashed_.size(); }
    /// Has the run in flight end as stopped by the user.
    void stop_turn();
    /// Waits until the reply in flight is abandoned, and then has a subagent that it called start nothing more.
    awaitable<void> pass_halt_to(agent_loop& subagent);
    /// Has the operation in flight, and every later one, fail with `agent_closed`.
    void begin_closing();
    void refuse_if_closing() const;
    /// Call this when no operation is in flight.
    awaitable<void> close(close_mode mode);

    /// After a close: whether the inbox holds something that a run would have acted on.
    bool has_left_input() const { return inbox_.has_waiting(); }

    std::string name() const override { return name_; }
    using guest::set_model;
    /// A copy that takes the place of the tools from the next request on.
    tool_set& change_tools() { return *(tools_ = std::make_shared<tool_set>(*tools_)); }
    /// What its requests and its subagents' have used.
    const token_usage& usage() const { return usage_; }

private:
    struct run_state : run_progress {
        std::string prompt;
        bool stop_hook_spent = false;
        bool waiting = false;
    };

    awaitable<void> until_needed(std::span<const std::string> watched) override;
    awaitable<bool> until_worth_waking(std::span<const std::string> watched) override;
    awaitable<void> until_ready(const job_record& service) override { return delivery_.until_ready(service); }
    awaitable<void> until_urgent_news(std::span<const std::string> watched);
    awaitable<void> until_news_or_renewal(std::span<const std::string> watched);
    awaitable<void> announce_wait(std::span<const std::string> watched);
    awaitable<void> wait_briefly_for_others(std::span<const std::string> watched);
    awaitable<std::string> delegate(subagent_spec spec, open_call call) override;
    bool is_stopped_by_hook() const override { return halt_ && halt_->code() == errc::hook_blocked; }
    change_recorder* changes() override { return changes_.get(); }
    void on_hook_stop(const std::string& reason) override;
    void on_job_start(const job_record& job);
    void on_job_end(const job_record& job) override;
    std::shared_ptr<const job_work> work_for(const job_spec& spec);
    std::shared_ptr<job_kind> kind_of(const job_spec& spec);

    awaitable<run_result> take_turns(std::string prompt);
    awaitable<void> end_run();
    awaitable<void> until_disturbed();
    awaitable<void> work(run_state& run);
    awaitable<void> wait_for_jobs(run_state& run);
    awaitable<void> rest();
    awaitable<void> resume();
    awaitable<void> halve_history(std::string focus, bool& compacted);
    awaitable<void> take_turn(run_state& run);
    awaitable<void> receive_reply(run_state& run, const tool_set& tools, std::exception_ptr& failure);
    awaitable<void> answer_calls(std::shared_ptr<const tool_set> tools, bool& had_calls);
    awaitable<void> repair();
    void halt(const error& why);
    void throw_if_halted();
    awaitable<void> record_stop();
    awaitable<bool> may_stop(run_state& run);
    std::shared_ptr<const tool_set> offer_tools();
    void sync();

    // agent_input.cpp has what arrives, up to its place in the history.
    awaitable<void> watch_inbox();
    void store_item(inbox_item& item);
    void stash_prompt();
    awaitable<void> stash_prompt_if_held_up();
    void discard_prompt();
    void settle_prompt();
    awaitable<void> take_prompt(run_state& run);
    void collect_inbox();
    void enqueue(inbox_item item);
    void discard(const std::string& id);
    bool holds_deferred() const;
    bool has_user_input() const;
    awaitable<void> take_input(run_state& run);
    awaitable<void> take_messages(run_state& run, std::int64_t sent_before);
    awaitable<void> set_system_prompt();
    awaitable<void> add_user_message(inbox_item message, run_state& run);
    void add_reminders();

    const agent_options& options_ = options();
    history& history_ = past();
    token_usage own_usage_;
    token_usage& usage_;
    std::string name_;
    std::shared_ptr<tool_set> tools_;
    inbox inbox_;
    message_queue messages_;
    std::set<std::string> stashed_;
    std::optional<inbox_item> prompt_;  ///< The run's, until the history has it.
    delivery delivery_;
    arriving_reply reply_;
    call_sequence calls_;
    turn_taker turns_;
    condition disturbed_;
    std::unique_ptr<change_recorder> changes_;
    std::int64_t opened_at_ = inbox_time();
    std::int64_t last_sent_at_ = opened_at_;
    std::int64_t prompt_at_ = opened_at_;  ///< The messages from before this go ahead of a run's prompt.
    std::size_t ends_at_last_input_ = 0;
    bool is_prompt_followed_ = false;
    std::optional<error> halt_;
    bool has_resumed_ = false;
    bool has_briefed_ = false;
    bool stopping_ = false;
    bool closing_ = false;
    bool is_closed_ = false;
};

}  // namespace whilst
