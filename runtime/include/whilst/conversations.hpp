#pragma once

#include <whilst/job_table.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace whilst {

/// The id of the conversation that `name` stands for: an id, the start of one, or `newest_conversation`.
/// Throws `conversation_not_found`.
std::string find_conversation(const storage& place, std::string_view name);

/// False for a conversation whose first message has yet to be stored.
bool has_conversation(const storage& place, std::string_view id);

struct conversation_summary {
    std::string id;
    std::int64_t modified_at = 0;  ///< Milliseconds since the Unix epoch.
    bool in_use = false;           ///< A live agent holds it.
    bool unfinished = false;       ///< It stopped before the model's answer, or before a call's result.
    std::size_t messages = 0;
    std::size_t jobs = 0;
    std::vector<std::string> undelivered_jobs;  ///< The handles of those whose end the model has yet to hear of.
    std::string first_prompt;                   ///< Up to 1,000 bytes of it.
};

/// These only look: they take no lock and write nothing. They read whole files without yielding, so keep them off an
/// executor that runs an agent.
///
/// Newest first. Unusable files are reported and left out.
std::vector<conversation_summary> list_conversations(const storage& place, const problem_handler& on_problem);

struct transcript {
    conversation_summary summary;
    /// Each has `role`, `at` and `text`. A user's has `from`: `person`, `event` or `runtime`. The model's may have
    /// `calls`. A tool's has `call_id` and `is_error`.
    json::array messages;
};

/// `name` is as for `find_conversation`. Also throws `damaged_file`, `newer_format` or `storage_error`.
transcript read_conversation(const storage& place, std::string_view name);

/// Waits, for a second at most, until no process holds that conversation. An agent that was killed whilst starting a
/// child leaves its lock with that child for an instant, so call this before going on after a crash.
awaitable<void> await_conversation_release(storage place, std::string name);

}  // namespace whilst
