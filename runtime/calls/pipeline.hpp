#pragma once

#include "calls/call_context.hpp"

#include <deque>
#include <optional>
#include <unordered_map>

namespace whilst {

/// The one path of every tool call:
/// parse and validate, PreToolUse, permission and approval, run or submit, PostToolUse, exactly one result.
class pipeline {
public:
    /// Throws `invalid_configuration` if two tools share a name or a hook names a tool that is not there.
    explicit pipeline(const agent_services& services);

    const std::vector<tool_spec>& specs() const { return specs_; }

    /// Runs the calls of the history's last reply, in order. If this is cancelled or fails, some may be left open.
    awaitable<void> run_open_calls();

    /// Answers the calls that a crash or a cancellation left open, and runs none: a call that became a job gets its
    /// placeholder, and any other is `interrupted`.
    awaitable<void> repair_open_calls();

private:
    struct call_in_flight {
        open_call open;
        const tool* called = nullptr;
        std::optional<call_context> context;
        json::object arguments;
        std::string hook_context;
        std::optional<tool_result> result;
    };
    using calls_in_flight = std::deque<call_in_flight>;

    const tool* find_tool(const std::string& name) const;
    bool has_effects(const tool_call& call) const;
    awaitable<void> run_in_order(calls_in_flight& calls, task_group& submissions);
    awaitable<void> admit(call_in_flight& call, bool has_dependents, const std::string& promoted_handle);
    awaitable<void> execute(call_in_flight& call);
    const tool* writer_of_log_read(call_in_flight& call, const tool_result& result) const;
    awaitable<void> screen(call_in_flight& call, const std::string& as_tool, tool_result& result);
    void conclude(calls_in_flight& calls);
    history_entry entry_for(call_in_flight& call) const;

    const agent_services& services_;
    std::vector<tool_spec> specs_;
    std::unordered_map<std::string, const tool*> tools_;
};

}  // namespace whilst
