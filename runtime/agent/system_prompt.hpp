#pragma once

#include "runtime/conversation/history.hpp"

#include <whilst/agent.hpp>

namespace whilst {

struct built_prompt {
    std::string text;
    json::object digests;  ///< Of the briefings in it, by topic.

    /// Call this once the history has the prompt.
    void note_in(history& past) const;
};

/// The system prompt as the options' sections and briefings give it now.
awaitable<built_prompt> build_system_prompt(const agent_options& options, supervisor& jobs);

/// Appends each briefing that has changed since the model was told it. A system prompt is never rewritten between
/// compactions, since caches and signatures depend on it.
awaitable<void> update_briefings(const agent_options& options, supervisor& jobs, history& past);

}  // namespace whilst
