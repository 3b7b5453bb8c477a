#pragma once

#include <whilst/async.hpp>

#include <string>
#include <vector>

namespace whilst::cli {

class conversation_view;

/// Whether `line` has the form of a command, known or not. A path such as `/etc/hosts` does not.
bool is_slash_command(std::string_view line);

/// Carries out `line` if it is a command, and says whether it was.
/// Throws `whilst::error` for a command that is unknown or misused.
bool obey_slash_command(conversation_view& view, std::string_view line);

/// Takes the workspace's remembered mode or, in a git repository, asks for one. Flags and settings come first.
awaitable<void> settle_mode(conversation_view& view);

/// What the last word of `text` could become: a command, a skill, a handle, a mode or a mention.
std::vector<std::string> completions_of(conversation_view& view, std::string_view text);

}  // namespace whilst::cli
