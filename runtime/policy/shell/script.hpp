#pragma once

#include <string>

namespace whilst::shell_syntax {

/// The text that bash evaluates for `command`.
///
/// `bash -c` replaces itself with a lone program, so that the program's death by a signal is the command's. `eval`
/// does not, and would report an exit code of 128 or more. So a command that is plainly one program is run by `exec`.
std::string script_for(const std::string& command);

}  // namespace whilst::shell_syntax
