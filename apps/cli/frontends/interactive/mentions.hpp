#pragma once

#include <whilst/agent.hpp>

/// `@file` in a message. A space in a name has a backslash before it.
namespace whilst::cli {

std::string_view last_word(std::string_view text);

/// The mentions that `word`, which starts with `@`, could become.
std::vector<std::string> complete_mention(std::string_view word, const std::filesystem::path& workspace);

/// An event for each file or folder that `message` mentions, up to 16. A word that names none is just a word.
/// `on_notice` hears what was brought, and what could not be.
std::vector<host_event> attach_mentions(std::string_view message, const agent_options& agent,
                                        const problem_handler& on_notice);

}  // namespace whilst::cli
