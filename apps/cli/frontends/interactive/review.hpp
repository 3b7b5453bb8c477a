#pragma once

#include <whilst/async.hpp>

#include <string>

/// `/diff` and `/undo`.
namespace whilst::cli {

class conversation_view;

/// `argument` is empty for all that differs from the last commit, or is `last` or a number of steps.
awaitable<void> show_changes(conversation_view& view, std::string argument);

/// `argument` is empty, a number of steps, or `list`. No turn starts during an undo, nor afterwards until the next
/// message.
awaitable<void> undo_at_rest(conversation_view& view, std::string argument);

}  // namespace whilst::cli
