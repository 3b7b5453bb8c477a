#pragma once

#include "agent/compactor.hpp"

namespace whilst {

/// How far one run has got.
struct run_progress {
    run_result result;
    std::size_t turns = 0;  ///< Requests since the user's last message.
    int cuts_in_a_row = 0;
};

/// Asks the model for one reply, within the context window, and logs it.
class turn_taker {
public:
    /// The references must outlive it. What requests use is added to `usage`.
    turn_taker(const agent_options& options, history& past, workspace& shared, token_usage& usage)
        : options_(options), history_(past), usage_(usage), compactor_(options, past, shared, usage) {}

    /// Throws `turn_limit`, `context_overflow` or what the model does.
    awaitable<void> take(run_progress& run, const tool_snapshot& tools);

    whilst::compactor& compactor() { return compactor_; }

private:
    awaitable<model_reply> ask_model(const tool_snapshot& tools);
    awaitable<model_reply> request_reply(const tool_snapshot& tools);

    const agent_options& options_;
    history& history_;
    token_usage& usage_;
    whilst::compactor compactor_;
};

}  // namespace whilst
