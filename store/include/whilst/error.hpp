#pragma once

#include <stdexcept>
#include <string>
#include <utility>

namespace whilst {

/// The codes of `error`. docs/jobs.md lists those that a model can be given.
namespace errc {

// A call is malformed, refused or cut short.
inline constexpr const char* unknown_tool = "unknown_tool";
inline constexpr const char* invalid_json = "invalid_json";
inline constexpr const char* invalid_arguments = "invalid_arguments";
inline constexpr const char* permission_denied = "permission_denied";
inline constexpr const char* hook_blocked = "hook_blocked";
inline constexpr const char* not_started = "not_started";
inline constexpr const char* interrupted = "interrupted";
inline constexpr const char* tool_failed = "tool_failed";
inline constexpr const char* tool_timeout = "tool_timeout";

// The file tools.
inline constexpr const char* path_escape = "path_escape";
inline constexpr const char* file_not_found = "file_not_found";
inline constexpr const char* file_changed = "file_changed";
inline constexpr const char* file_not_read = "file_not_read";
inline constexpr const char* text_not_found = "text_not_found";
inline constexpr const char* text_not_unique = "text_not_unique";
inline constexpr const char* file_error = "file_error";

// Commands and jobs.
inline constexpr const char* shell_failed = "shell_failed";
inline constexpr const char* shell_timeout = "shell_timeout";
inline constexpr const char* shell_start_failed = "shell_start_failed";
inline constexpr const char* sandbox_unavailable = "sandbox_unavailable";
inline constexpr const char* background_capacity = "background_capacity";
inline constexpr const char* background_closed = "background_closed";
inline constexpr const char* background_storage_error = "background_storage_error";
inline constexpr const char* background_execution_error = "background_execution_error";
inline constexpr const char* background_job_not_found = "background_job_not_found";
inline constexpr const char* background_job_state = "background_job_state";
inline constexpr const char* background_timeout = "background_timeout";
inline constexpr const char* background_cancelled = "background_cancelled";
inline constexpr const char* background_interrupted = "background_interrupted";
inline constexpr const char* background_skipped = "background_skipped";

// Tasks, skills and memories.
inline constexpr const char* task_not_found = "task_not_found";
inline constexpr const char* task_blocked = "task_blocked";
inline constexpr const char* task_invalid_state = "task_invalid_state";
inline constexpr const char* task_capacity = "task_capacity";
inline constexpr const char* skill_not_found = "skill_not_found";
inline constexpr const char* skill_invalid = "skill_invalid";
inline constexpr const char* memory_not_found = "memory_not_found";
inline constexpr const char* memory_capacity = "memory_capacity";

// Stored state.
inline constexpr const char* storage_error = "storage_error";
inline constexpr const char* damaged_file = "damaged_file";
inline constexpr const char* newer_format = "newer_format";
inline constexpr const char* conversation_not_found = "conversation_not_found";
inline constexpr const char* conversation_busy = "conversation_busy";

// An agent and its run.
inline constexpr const char* invalid_configuration = "invalid_configuration";
inline constexpr const char* model_failed = "model_failed";
inline constexpr const char* context_overflow = "context_overflow";
inline constexpr const char* turn_limit = "turn_limit";
inline constexpr const char* agent_busy = "agent_busy";
inline constexpr const char* agent_closed = "agent_closed";
inline constexpr const char* inbox_full = "inbox_full";
inline constexpr const char* approval_needed = "approval_needed";

}  // namespace errc

/// A failure with a stable `code` for programs and a message for people.
/// A tool that throws one gives the model `Error [code]: message`.
class error : public std::runtime_error {
public:
    error(std::string code, const std::string& message) : std::runtime_error(message), code_(std::move(code)) {}

    const std::string& code() const noexcept { return code_; }

private:
    std::string code_;
};

/// The code of a failure that is an `error`, and `otherwise` for any other.
inline std::string code_of(const std::exception& failure, const char* otherwise = "") {
    const auto* known = dynamic_cast<const error*>(&failure);
    return known != nullptr ? known->code() : otherwise;
}

}  // namespace whilst
