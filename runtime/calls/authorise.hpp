#pragma once

#include "agent/services.hpp"

namespace whilst {

/// Takes a valid call through the PreToolUse hooks, the policy and, if need be, the approver, and audits the outcome.
/// The hooks may rewrite `arguments`. Gives the context that they add, or throws the refusal.
awaitable<std::string> authorise(const agent_services& services, const tool& called, tool_context& context,
                                 const std::string& call_id, json::object& arguments);

}  // namespace whilst
