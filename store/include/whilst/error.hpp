#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

// Boost.Describe would do this, but only for 52 enumerators.
#define WHILST_ERROR_CODES(...)      \
    enum class errc { __VA_ARGS__ }; \
    inline constexpr std::string_view errc_names = #__VA_ARGS__;

namespace whilst {

/// whilst's own codes. docs/jobs.md lists those that a model can be given.
WHILST_ERROR_CODES(
    // A call is malformed, refused or cut short.
    unknown_tool, invalid_json, invalid_arguments, permission_denied, hook_blocked, not_started, interrupted,
    tool_failed, tool_timeout,
    // The file tools.
    path_escape, file_not_found, file_changed, file_not_read, text_not_found, text_not_unique, file_error,
    // Commands and jobs.
    shell_failed, shell_timeout, shell_start_failed, sandbox_unavailable, background_capacity, background_closed,
    background_storage_error, background_execution_error, background_job_not_found, background_job_state,
    background_timeout, background_cancelled, background_interrupted, background_skipped,
    // Tasks, skills and memories.
    task_not_found, task_blocked, task_invalid_state, task_capacity, skill_not_found, skill_invalid, memory_not_found,
    memory_capacity,
    // Stored state.
    storage_error, damaged_file, newer_format, conversation_not_found, conversation_busy,
    // An agent and its run.
    invalid_configuration, model_failed, context_overflow, turn_limit, agent_busy, agent_closed, inbox_full,
    approval_needed)
#undef WHILST_ERROR_CODES

/// A code is stored and shown by its name, since a host's tools may have codes of their own.
std::string to_string(errc code);
inline bool operator==(std::string_view name, errc code) {
    return name == to_string(code);
}

/// A failure with a stable `code` for programs and a message for people.
/// A tool that throws one gives the model `Error [code]: message`.
class error : public std::runtime_error {
public:
    error(std::string code, const std::string& message) : std::runtime_error(message), code_(std::move(code)) {}
    error(errc code, const std::string& message) : error(to_string(code), message) {}

    const std::string& code() const noexcept { return code_; }

private:
    std::string code_;
};

/// The code of a failure that is an `error`, and `otherwise` for any other.
inline std::string code_of(const std::exception& failure, const std::string& otherwise = "") {
    const auto* known = dynamic_cast<const error*>(&failure);
    return known != nullptr ? known->code() : otherwise;
}

/// Calls `step`, and gives the `error` that it throws, if any. Other exceptions pass.
std::optional<error> try_to(const auto& step) {
    try {
        step();
        return std::nullopt;
    } catch (const error& failure) {
        return failure;
    }
}

}  // namespace whilst
