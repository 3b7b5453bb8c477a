#pragma once

#include "runtime/agent/compactor.hpp"
#include "runtime/agent/malformed_reply.hpp"
#include "runtime/workspace/calls/arriving_reply.hpp"

namespace whilst {

/// How far one run has got.
struct run_progress {
    run_result result;
    std::size_t turns = 0;  ///< Requests since the user's last message.
    int cuts_in_a_row = 0;
    int malformed_in_a_row = 0;
    breakage last_breakage;
    repeat_counter failures;
};

/// Asks the model for one reply, within the context window, and logs it. Calls that arrive before its end go to
/// the `arriving_reply`.
class turn_taker {
public:
    /// The references must outlive it. What requests use is added to `usage`.
    turn_taker(guest& owner, arriving_reply& reply, token_usage& usage)
        : options_(owner.options()), history_(owner.past()), reply_(reply), usage_(usage), compactor_(owner, usage) {}

    /// `has_jobs` says that the model has something to wait for. Throws `turn_limit`, `context_overflow`,
    /// `model_failed` or what the model does.
    awaitable<void> take(run_progress& run, const tool_set& tools, bool has_jobs);

    /// Tells the model if the rest of its last reply was lost. Call it once that reply's calls have their results.
    void close_cut_reply();
    /// How soon the model should be asked again, if that would keep a cache that is about to expire.
    std::optional<duration> time_to_keep_cache() const;

    /// Call this once a reply's calls have their results. Throws `model_failed` if the model is going round in circles.
    void check_for_repeats(run_progress& run);

    whilst::compactor& compactor() { return compactor_; }

private:
    struct cut_reply {
        std::optional<token_usage> usage;  ///< A reply that broke off has none.
        std::string advice;
    };

    awaitable<model_reply> ask_model(const run_progress& run, const tool_set& tools, bool has_jobs);
    awaitable<model_reply> request_reply(const run_progress& run, const tool_set& tools, bool has_jobs);
    awaitable<void> keep_start(run_progress& run, const model_reply& reply);
    void end_attempt();
    void ask_again(run_progress& run, const malformed_reply& made, message reply);

    const agent_options& options_;
    history& history_;
    arriving_reply& reply_;
    token_usage& usage_;
    whilst::compactor compactor_;
    bool has_asked_for_window_ = false;
    cut_reply cut_reply_;
    std::optional<duration> cache_expires_at_;  ///< If another request could buy longer.
};

}  // namespace whilst
