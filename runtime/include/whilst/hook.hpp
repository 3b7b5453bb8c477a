#pragma once

#include <whilst/policy.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace whilst {

enum class hook_event { user_prompt_submit, pre_tool_use, post_tool_use, stop };

struct hook_input {
    hook_event event = hook_event::pre_tool_use;
    std::string tool_name{};
    json::object tool_input{};
    /// The user's prompt, the tool's output or the model's last words, by event.
    std::string text{};

    std::string conversation_id{};
    std::filesystem::path workspace{};
    /// The agent's supervisor, whose `processes()` runs a program for the hook. Valid until the hook returns.
    supervisor* jobs = nullptr;
    std::string call_id{};
    remote_name remote{};  ///< Of the tool.
};

struct hook_output {
    /// Why the prompt or call is refused, the output withheld, or the model must go on.
    std::optional<std::string> block{};
    std::optional<json::object> updated_input{};  ///< PreToolUse. It is validated again, then judged.
    std::optional<ruling> decision{};             ///< PreToolUse. It cannot lift the policy's denial.
    std::optional<std::string> updated_output{};  ///< PostToolUse.
    std::string additional_context{};             ///< Added to the prompt or the result.
    bool stops_run = false;  ///< PreToolUse and PostToolUse. No later call runs, and the run fails with `notice`.
    std::string notice{};    ///< For the user.
};

struct hook {
    hook_event event = hook_event::pre_tool_use;
    /// MCP tools come late, so for them an entry may also be `mcp__SERVER`, or an RE2 expression between slashes.
    std::vector<std::string> tools{};  ///< The tools that it applies to. Empty means all.
    /// Should end promptly when cancelled. If it throws or runs out of time, it blocks.
    std::function<awaitable<hook_output>(const hook_input&)> run{};
    duration timeout = std::chrono::seconds(60);
};

}  // namespace whilst
