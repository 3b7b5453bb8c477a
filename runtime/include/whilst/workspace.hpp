#pragma once

#include <whilst/policy.hpp>
#include <whilst/supervisor.hpp>

#include <string>
#include <string_view>
#include <vector>

namespace whilst {

/// The value of `agent_options::conversation` that goes on with the workspace's newest conversation.
inline constexpr const char* newest_conversation = "newest";

/// The id of the conversation that `name` stands for: an id, the start of one, or `newest_conversation`.
/// Throws `conversation_not_found`, which names the workspace if the conversation is another's.
std::string find_conversation(const storage& given, std::string_view name);

/// False for a conversation whose first message has yet to be stored.
bool has_conversation(const storage& place, std::string_view id);

struct conversation_summary {
    std::string id;
    std::int64_t modified_at = 0;  ///< Milliseconds since the Unix epoch.
    bool in_use = false;           ///< A live agent holds it.
    bool unfinished = false;       ///< It stopped before the model's answer, or before a call's result.
    bool stopped = false;          ///< The user stopped its last turn.
    std::size_t messages = 0;
    std::size_t jobs = 0;
    std::vector<std::string> undelivered_jobs;  ///< The handles of those whose end the model has yet to hear of.
    std::string first_prompt;                   ///< Up to 1,000 bytes of it.
    std::optional<whilst::mode> mode{};         ///< The one that it was last in, if its agent had any.
};

/// These only look: they take no lock and write nothing. They yield about every millisecond.
///
/// Newest first, and without the one whose id is `except`. Unusable files are reported and left out.
awaitable<std::vector<conversation_summary>> list_conversations(storage place, problem_handler on_problem,
                                                                std::string except = {});

/// `name` is as for `find_conversation`. Also throws `damaged_file`, `newer_format` or `storage_error`.
awaitable<conversation_summary> describe_conversation(storage place, std::string name);

struct transcript {
    conversation_summary summary;
    /// Each has `role`, `at` and `text`. A user's has `from`: `person`, `event` or `runtime`. The model's may have
    /// `calls`. A tool's has `call_id` and `is_error`.
    json::array messages;
};

/// It fails as `describe_conversation` does.
awaitable<transcript> read_conversation(storage place, std::string name);

/// Waits, for a second at most, until no process holds that conversation. An agent that was killed whilst starting a
/// child leaves its lock with that child for an instant, so call this before going on after a crash.
awaitable<void> await_conversation_release(storage place, std::string name,
                                           std::shared_ptr<clock> timer = real_clock());

}  // namespace whilst
