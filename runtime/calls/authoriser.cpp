#include "calls/authoriser.hpp"

#include <whilst/error.hpp>
#include <whilst/store/ids.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

std::string approval_note(const action& attempt, approval::scope covers) {
    const std::string note = "approved:" + attempt.tool_name;
    return covers == approval::scope::same_tool ? note : note + ":" + store::derived_uuid(attempt.subject);
}

// A yes to a whole tool does not answer a rule that asks about this very subject.
bool was_approved_before(const history& notes, const action& attempt, const ruling& asked) {
    return (!asked.by_rule && notes.recall(approval_note(attempt, approval::scope::same_tool)) != nullptr) ||
           notes.recall(approval_note(attempt, approval::scope::same_subject)) != nullptr;
}

}  // namespace

authoriser::authoriser(const asio::any_io_executor& executor, policy rules, approver ask, auditor audit)
    : rules_(std::move(rules)), ask_(std::move(ask)), audit_(std::move(audit)), one_question_(executor, 1) {}

std::optional<authoriser::verdict> authoriser::decide_unasked(approval_request& request, const hook_output& from_hooks,
                                                              const history& approvals) const {
    if (from_hooks.block) return verdict{false, "hook", *from_hooks.block};
    const action& attempt = request.action;
    ruling& decided = request.ruling = rules_(attempt);
    const bool lifts_default = !decided.by_rule && decided.permission == permission::ask;
    const auto& hooks_word = from_hooks.decision;
    const bool hook_wins = hooks_word && (hooks_word->permission >= decided.permission || lifts_default) &&
                           (!decided.may_be_denied || hooks_word->permission == permission::deny);
    if (hook_wins) decided = {hooks_word->permission, hooks_word->reason, true};
    if (decided.permission != permission::ask) {
        return verdict{decided.permission == permission::allow, hook_wins ? "hook" : "policy", decided.reason};
    }
    if (!hook_wins && was_approved_before(approvals, attempt, decided)) return verdict{true, "earlier approval"};
    if (!ask_) return verdict{false, "policy", "this call needs approval, and nobody can be asked"};
    return std::nullopt;
}

awaitable<authoriser::verdict> authoriser::ask(const approval_request& request, history& approvals) {
    approval answer;
    try {
        co_await isolated(assign(answer, ask_(request)));
    } catch (const std::exception& failure) {
        answer.reason = fmt::format("approval could not be asked for: {}", failure.what());
    }
    co_await throw_if_cancelled();
    if (answer.granted && answer.covers != approval::scope::this_call) {
        approvals.remember(approval_note(request.action, approval::scope::same_subject), true);
    }
    if (answer.granted && answer.covers == approval::scope::same_tool) {
        approvals.remember(approval_note(request.action, answer.covers), true);
    }
    if (!answer.granted && answer.reason.empty()) answer.reason = "the user said no";
    co_return verdict{answer.granted, "approver", std::move(answer.reason)};
}

awaitable<void> authoriser::authorise(approval_request request, const hook_output& from_hooks,
                                      const std::function<std::string()>& preview, history& approvals) {
    auto outcome = decide_unasked(request, from_hooks, approvals);
    if (!outcome) {
        auto permit = one_question_.request();
        co_await permit.wait();
        // Another agent's question may have been answered for good meanwhile.
        outcome = decide_unasked(request, from_hooks, approvals);
        if (!outcome) {
            request.preview = preview();
            outcome = co_await ask(request, approvals);
        }
    }
    if (audit_)
        audit_({request.action, outcome->allowed, outcome->by, outcome->reason, approvals.id(), request.call_id});
    if (outcome->allowed) co_return;
    throw error(from_hooks.block ? errc::hook_blocked : errc::permission_denied,
                outcome->reason.empty() ? "this call is not allowed" : outcome->reason);
}

}  // namespace whilst
