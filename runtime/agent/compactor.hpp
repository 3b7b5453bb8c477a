#pragma once

#include "runtime/workspace/calls/tool_set.hpp"
#include "runtime/workspace/guest.hpp"

#include <whilst/agent.hpp>

#include <string>
#include <vector>

namespace whilst {

/// Keeps requests within the context window.
///
/// What the model has seen and no longer fits becomes a summary, beside the user's own words, the pinned notes and the
/// running jobs. What it has yet to see is never summarised; if that alone is too long, it is cut and saved to files.
/// The result is one log entry, so a crash leaves either the old history or the new.
class compactor {
public:
    /// The references must outlive it. What its requests use is added to `usage`.
    compactor(guest& owner, token_usage& usage)
        : options_(owner.options()), history_(owner.past()), owner_(owner), usage_(usage) {}

    /// Leaves room for the tools that the next request will carry.
    void set_tools(const std::shared_ptr<const tool_set>& tools);

    /// How many bytes of history a request may carry. Throws `invalid_configuration` if there is no room for any.
    std::size_t room() const;
    bool is_due() const { return history_.size() > room(); }
    /// Learns from a reply how many bytes a token really holds. The request had `history_size` bytes of history.
    void calibrate(const token_usage& usage, std::size_t history_size);

    enum class reason { window_is_full, asked_for, overflowed };
    /// False if there was nothing to take out.
    awaitable<bool> compact(reason why, std::string focus = {});

private:
    std::size_t fixed_size() const;
    std::size_t first_kept(std::size_t spare) const;
    awaitable<std::string> summarise(std::size_t count, std::size_t request_limit, std::size_t summary_limit,
                                     std::string focus);
    awaitable<std::string> summarise_from_cache(std::size_t limit, std::string focus);
    awaitable<std::string> summarise_transcript(std::string transcript, std::size_t limit, std::string focus);
    awaitable<std::string> ask_for_summary(model_request request, std::vector<message_ptr> messages, std::size_t limit);
    std::vector<std::string> requests_to_keep(std::size_t count, std::size_t budget) const;
    std::string preamble(const std::string& summary, const std::vector<std::string>& requests) const;

    const agent_options& options_;
    history& history_;
    guest& owner_;
    token_usage& usage_;
    std::shared_ptr<const tool_set> tools_;
    std::size_t tools_size_ = 0;
    unsigned retries_in_a_row_ = 0;  ///< So that an outage is not sat through again for the transcript.
    double bytes_per_token_ = 4;
};

}  // namespace whilst
