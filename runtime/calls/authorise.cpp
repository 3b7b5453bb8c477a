#include "calls/authorise.hpp"

#include "calls/schema.hpp"

#include <whilst/store/ids.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

struct verdict_on_call {
    bool allowed = false;
    const char* by = "policy";
    std::string reason;
};

std::string approval_note(const action& attempt, approval::scope covers) {
    const std::string note = "approved:" + attempt.tool_name;
    return covers == approval::scope::same_tool ? note : note + ":" + store::derived_uuid(attempt.subject);
}

// A yes to a whole tool does not answer a rule that asks about this very subject.
bool was_approved_before(const history& notes, const action& attempt, const ruling& asked) {
    return (!asked.by_rule && notes.recall(approval_note(attempt, approval::scope::same_tool)) != nullptr) ||
           notes.recall(approval_note(attempt, approval::scope::same_subject)) != nullptr;
}

/// Nothing if the user must be asked.
std::optional<verdict_on_call> settle_without_asking(const agent_services& services, const action& attempt,
                                                     const std::optional<ruling>& from_hook) {
    ruling decided = services.options.policy(attempt);
    const bool lifts_default = !decided.by_rule && decided.permission == permission::ask;
    const bool hook_wins = from_hook && (from_hook->permission >= decided.permission || lifts_default);
    if (hook_wins) decided = *from_hook;
    if (decided.permission != permission::ask) {
        return verdict_on_call{decided.permission == permission::allow, hook_wins ? "hook" : "policy", decided.reason};
    }
    if (!hook_wins && was_approved_before(services.root, attempt, decided))
        return verdict_on_call{true, "earlier approval"};
    if (!services.options.approver)
        return verdict_on_call{false, "policy", "this call needs approval, and nobody can be asked"};
    return std::nullopt;
}

awaitable<verdict_on_call> ask_approver(const agent_services& services, approval_request request) {
    approval answer;
    try {
        answer = co_await services.options.approver(request);
    } catch (const std::exception& failure) {
        answer.reason = fmt::format("approval could not be asked for: {}", failure.what());
    }
    if (answer.granted && answer.covers != approval::scope::this_call) {
        services.root.remember(approval_note(request.action, approval::scope::same_subject), true);
    }
    if (answer.granted && answer.covers == approval::scope::same_tool) {
        services.root.remember(approval_note(request.action, answer.covers), true);
    }
    if (!answer.granted && answer.reason.empty()) answer.reason = "the user said no";
    co_return verdict_on_call{answer.granted, "approver", std::move(answer.reason)};
}

}  // namespace

awaitable<std::string> authorise(const agent_services& services, const tool& called, tool_context& context,
                                 const std::string& call_id, json::object& arguments) {
    hook_output hooks;
    if (services.hooks.has_any(hook_event::pre_tool_use, called.spec.name)) {
        hook_input input = services.hook_input_for(hook_event::pre_tool_use);
        input.tool_name = called.spec.name;
        input.tool_input = arguments;
        hooks = co_await services.hooks.run(std::move(input));
    }
    if (hooks.updated_input && !hooks.block) {
        arguments = std::move(*hooks.updated_input);
        validate_arguments(arguments, called.spec.parameters);
    }

    const action attempt{called.spec.name, called.effect, called.subject ? called.subject(context, arguments) : "",
                         called.subject_kind};
    auto outcome = hooks.block ? verdict_on_call{false, "hook", *hooks.block}
                               : settle_without_asking(services, attempt, hooks.decision);
    if (!outcome) {
        approval_request request{attempt, called.preview ? called.preview(context, arguments) : attempt.subject};
        outcome = co_await ask_approver(services, std::move(request));
    }
    if (services.options.audit) {
        services.options.audit({attempt, outcome->allowed, outcome->by, outcome->reason, services.root.id(), call_id});
    }
    if (!outcome->allowed) {
        throw error(hooks.block ? errc::hook_blocked : errc::permission_denied,
                    outcome->reason.empty() ? "this call is not allowed" : outcome->reason);
    }
    co_return std::move(hooks.additional_context);
}

}  // namespace whilst
