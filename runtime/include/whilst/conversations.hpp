#pragma once

#include <whilst/supervisor.hpp>

#include <string>
#include <string_view>

namespace whilst {

/// The id of the conversation that `name` stands for: an id, the start of one, or `newest_conversation`.
/// Throws `conversation_not_found`.
std::string find_conversation(const storage& place, std::string_view name);

/// False for a conversation whose first message has yet to be stored.
bool has_conversation(const storage& place, std::string_view id);

}  // namespace whilst
