#pragma once

#include "runtime/agent/compactor.hpp"
#include "runtime/agent/malformed_reply.hpp"

namespace whilst {

/// How far one run has got.
struct run_progress {
    run_result result;
    std::size_t turns = 0;  ///< Requests since the user's last message.
    int cuts_in_a_row = 0;
    int malformed_in_a_row = 0;
    repeat_counter failures;
};

/// Asks the model for one reply, within the context window, and logs it.
class turn_taker {
public:
    /// The references must outlive it. What requests use is added to `usage`.
    turn_taker(guest& owner, token_usage& usage)
        : options_(owner.options()), history_(owner.past()), usage_(usage), compactor_(owner, usage) {}

    /// `has_jobs` says that the model has something to wait for. Throws `turn_limit`, `context_overflow`,
    /// `model_failed` or what the model does.
    awaitable<void> take(run_progress& run, const tool_set& tools, bool has_jobs);

    /// Call this once a reply's calls have their results. Throws `model_failed` if the model is going round in circles.
    void check_for_repeats(run_progress& run);

    whilst::compactor& compactor() { return compactor_; }

private:
    awaitable<model_reply> ask_model(const tool_set& tools, bool has_jobs);
    awaitable<model_reply> request_reply(const tool_set& tools, bool has_jobs);
    void ask_again(run_progress& run, const malformed_reply& made, message reply);

    const agent_options& options_;
    history& history_;
    token_usage& usage_;
    whilst::compactor compactor_;
    bool has_asked_for_window_ = false;
};

}  // namespace whilst
