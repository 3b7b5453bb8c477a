#pragma once

#include <whilst/supervisor.hpp>

#include <string>
#include <string_view>

namespace whilst {

/// The id of the conversation that `name` stands for: an id, the start of one, or `newest_conversation`.
/// Throws `conversation_not_found`.
std::string find_conversation(const storage& place, std::string_view name);

}  // namespace whilst
