#pragma once

#include "runtime/workspace/calls/arriving_reply.hpp"
#include "runtime/workspace/calls/pipeline.hpp"

#include <deque>

namespace whilst {

/// Takes the calls of a conversation's last reply through the pipeline as they arrive, so that they take effect in
/// order, and logs their results in that order.
class call_sequence {
public:
    /// The references must outlive it.
    call_sequence(guest& by, arriving_reply& reply) : guest_(by), watcher_(*by.options().observer), reply_(reply) {}

    /// Ends once the reply is over and its calls have their results. If this is cancelled or fails, some calls may be
    /// left open.
    awaitable<void> run(std::shared_ptr<const tool_set> tools);
    /// Answers the calls that a crash or a cancellation left open, and runs none. A call that became a job gets its
    /// placeholder, one that this process knows it never started is `not_started`, and any other is `interrupted`.
    awaitable<void> repair(std::shared_ptr<const tool_set> tools);

    /// Whether one of the open calls may have run a command.
    bool has_open_command(const tool_set& tools) const;
    /// Whether a call that `repair` has yet to answer had ended.
    bool holds_results() const { return std::ranges::any_of(stopped_, &taken_call::is_done); }
    /// For people: the calls that the last `run` started. Empty if it started none.
    std::string names_of_started() const;

private:
    /// A call that has been taken up, until its result is logged.
    struct taken_call {
        taken_call(guest& by, const tool_set& tools, open_call open) : steps(by, tools, std::move(open)) {}

        pipeline steps;
        bool has_started = false;
        bool is_done = false;  ///< It has its result, and no coroutine is in `steps`.
    };
    using taken_calls = std::deque<taken_call>;

    struct round {
        const tool_set& tools;
        reply_scope names;
        task_group running;
        taken_calls taken{};
        whilst::lane lane{};  ///< Of the calls that are running.
        std::string running_handle{};
        // These count from the reply's first call.
        std::size_t calls_taken = 0;
        std::size_t calls_synced = 0;
    };

    awaitable<void> run_in_order(round& now);
    awaitable<bool> has_next_call(round& now);
    std::size_t parts_that_may_start(const round& now) const;
    lane lane_of_part(const round& now, const message& part) const;
    awaitable<void> make_way(round& now, lane next);
    awaitable<void> take_up(round& now, taken_call& call);
    awaitable<void> admit(round& now, pipeline& call);
    awaitable<void> execute(round& now, taken_call& call);
    void finish(round& now, taken_call& call);
    awaitable<void> stop(round& now, std::shared_ptr<const tool_set> tools);
    awaitable<tool_result> result_after_stop(const pipeline& call);
    void log_results(taken_calls& taken);

    guest& guest_;
    observer& watcher_;
    arriving_reply& reply_;
    std::vector<std::size_t> started_;  ///< Positions in the reply.
    std::shared_ptr<const tool_set> tools_of_stopped_;
    taken_calls stopped_;
    bool has_repaired_ = false;  ///< If not, an earlier process may have started the open calls.
};

}  // namespace whilst
