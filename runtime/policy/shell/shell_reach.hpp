#pragma once

#include "runtime/policy/shell/shell_syntax.hpp"

#include <set>
#include <span>

namespace whilst::shell_syntax {

/// A command's words with NUL between them, which no word can hold.
struct command_line {
    std::string text;
    std::size_t known = all_of_it;  ///< Past this much of `text`, an expansion could give anything.
};

command_line line_of(std::span<const word> words);

struct reach {
    std::vector<command_line> lines;
    /// Each word that a shell would look up, as in `word::pattern` but with its braces expanded.
    std::set<std::string> patterns;
    bool pipes_to_shell = false;  ///< So any quoted text may be a script.
    bool is_whole = true;
};

/// Each command that a script can be seen to run, however it is spelled: also without its program's folder, and behind
/// wrappers such as `env`, `xargs` and `bash -c`.
reach reach_of(const script& whole);

/// Whether the command is a builtin that may run its arguments as code, or change what later commands mean.
bool evaluates_arguments(const command& one);

}  // namespace whilst::shell_syntax
