#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace whilst::cli {

class conversation_view;

/// Whether `line` has the form of a command, known or not. A path such as `/etc/hosts` does not.
bool is_slash_command(std::string_view line);

/// Carries out `line` if it is a command, and says whether it was.
/// Throws `whilst::error` for a command that is unknown or misused.
bool obey_slash_command(conversation_view& current, std::string_view line);

/// What the last word of `text` could become: a command, a skill, a handle, a mode or a mention.
std::vector<std::string> completions_of(conversation_view& current, std::string_view text);

}  // namespace whilst::cli
