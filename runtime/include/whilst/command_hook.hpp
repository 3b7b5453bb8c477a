#pragma once

#include <whilst/hook.hpp>

#include <span>
#include <string>
#include <vector>

namespace whilst {

/// Such as `PreToolUse`.
std::string_view to_string(hook_event event);

/// A hook that runs `command` in bash, in the workspace, with JSON on its stdin. docs/hooks.md has the protocol.
/// Whatever goes wrong with the command blocks.
hook make_command_hook(hook_event event, std::string command, duration timeout = std::chrono::seconds(60));

/// The `hook::tools` for a matcher: names with `|` between them, or an RE2 expression to be found in a name.
/// An empty one, or `*`, is for every tool. Throws `invalid_configuration` if a name or an expression matches none.
std::vector<std::string> tools_matching(std::string_view matcher, std::span<const tool> tools);

}  // namespace whilst
