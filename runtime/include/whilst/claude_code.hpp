#pragma once

#include <whilst/command_hook.hpp>
#include <whilst/rules.hpp>

/// Rules and hooks in Claude Code's own dialect, as docs/claude-code.md describes it.
namespace whilst::claude_code {

/// whilst's tools that do the work of Claude Code's tool of this name. Empty if there are none.
std::vector<std::string> tools_for(std::string_view name);

/// The rules that mean what `given` does. `project` is where a path with one slash at its start begins.
/// Throws `invalid_configuration`, with the cause, if there are none.
std::vector<rule> translate_rule(const rule& given, const std::filesystem::path& project, std::span<const tool> tools);

/// The names of those of `tools` that a hook's matcher covers. Throws `invalid_configuration` for a bad expression.
std::vector<std::string> tools_matching(std::string_view matcher, std::span<const tool> tools);

/// As `make_command_hook`, but the command reads what Claude Code would send it, and is answered as it would be there.
hook make_hook(hook_event event, std::string command, duration timeout = std::chrono::minutes(10));

}  // namespace whilst::claude_code
