#pragma once

#include <whilst/hook.hpp>

/// What a hook's command reads and answers, as far as the dialects agree.
namespace whilst {

inline constexpr int blocking_exit_code = 2;

/// Hooks find their scripts by `$CLAUDE_PROJECT_DIR`.
std::string with_project_folder(std::string command);

json::object hook_message(const hook_input& input);

/// Throws `whilst::error` if what was printed is meant as a verdict, and is not one.
hook_output read_hook_stdout(const std::string& printed, hook_event event);

/// `given` without the blanks round it, or words that say that there was none.
std::string hook_reason(const std::string& given);

}  // namespace whilst
