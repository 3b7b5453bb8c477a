#include "runtime/workspace/calls/authoriser.hpp"

#include "runtime/policy/approvals.hpp"
#include "store/base/ids.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {
namespace {

std::string tool_note(const action& attempt) {
    return "approved:" + attempt.tool_name;
}

std::string subject_note(const action& attempt) {
    return tool_note(attempt) + ":" + store::derived_uuid(attempt.subject);
}

// A yes to a command in the sandbox is no yes to the same one outside.
constexpr const char* in_sandbox = "in the sandbox: ";

std::vector<std::string> notes_for(const approval_request& request, approval::scope covers) {
    std::vector<std::string> notes =
        covers == approval::scope::same_prefix ? prefixes_of(request) : std::vector<std::string>();
    if (covers == approval::scope::same_tool) notes.push_back(tool_note(request.action));
    if (covers != approval::scope::this_call) notes.push_back(subject_note(request.action));
    for (std::string& note : notes) note.insert(0, request.ruling.confined == confined::no ? "" : in_sandbox);
    return notes;
}

}  // namespace

authoriser::authoriser(const asio::any_io_executor& executor, policy rules, approver ask, auditor audit,
                       std::shared_ptr<confinement> sandbox, std::optional<storage> place)
    : rules_(std::move(rules)),
      ask_(std::move(ask)),
      audit_(std::move(audit)),
      sandbox_(std::move(sandbox)),
      place_(std::move(place)),
      one_question_(executor, 1) {}

bool authoriser::was_approved_before(const approval_request& request, const history& approvals) const {
    std::vector<std::string> saved;
    try {
        if (place_) saved = saved_approvals(*place_);
    } catch (const error& failure) {
        // Asking again does no harm.
        if (failure.code() != errc::storage_error) throw;
    }
    const auto is_noted = [&](const std::string& note) {
        return approvals.recall(note) != nullptr || std::ranges::count(saved, note) > 0;
    };
    const auto holds = [&](const std::string& note) {
        return is_noted(note) || (request.ruling.confined != confined::no && is_noted(in_sandbox + note));
    };
    // `pytest *` covers `pytest tests *`.
    const auto is_covered = [&](const std::string& prefix) {
        return holds(prefix) || holds(prefix.substr(0, prefix.find(' ')) + " *)");
    };
    const auto prefixes = prefixes_of(request);
    // A yes to a whole tool does not answer a rule that asks about this very subject.
    return holds(subject_note(request.action)) || (!request.ruling.by_rule && holds(tool_note(request.action))) ||
           (!prefixes.empty() && std::ranges::all_of(prefixes, is_covered));
}

std::optional<authoriser::verdict> authoriser::decide_unasked(approval_request& request, const hook_output& from_hooks,
                                                              const history& approvals) const {
    if (from_hooks.block) return verdict{false, "hook", *from_hooks.block};
    const action& attempt = request.action;
    ruling& decided = request.ruling = sandbox_ ? sandbox_->judge(attempt, rules_) : rules_(attempt);
    const bool lifts_default = !decided.by_rule && !decided.leaves_sandbox && decided.permission == permission::ask;
    const auto& hooks_word = from_hooks.decision;
    const bool hook_wins = hooks_word && (hooks_word->permission >= decided.permission || lifts_default) &&
                           (!decided.may_be_denied || hooks_word->permission == permission::deny);
    if (hook_wins)
        decided = {.permission = hooks_word->permission,
                   .reason = hooks_word->reason,
                   .by_rule = true,
                   .confined = decided.confined};
    if (decided.permission != permission::ask) {
        const bool is_look = decided.confined == confined::to_look && sandbox_->mode() == mode::ask;
        return verdict{decided.permission == permission::allow,
                       hook_wins ? "hook"
                       : is_look ? "look"
                                 : "policy",
                       decided.reason};
    }
    if (!hook_wins && was_approved_before(request, approvals)) return verdict{true, "earlier approval"};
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
    const auto notes = notes_for(request, answer.granted ? answer.covers : approval::scope::this_call);
    for (const std::string& note : notes) approvals.remember(note, true);
    if (answer.is_saved && place_ && !notes.empty()) save_approvals(*place_, notes);
    if (!answer.granted && answer.reason.empty()) answer.reason = "the user said no";
    co_return verdict{answer.granted, "approver", std::move(answer.reason)};
}

awaitable<confined> authoriser::authorise(approval_request request, const hook_output& from_hooks,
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
    if (outcome->allowed) co_return request.ruling.confined;
    throw error(from_hooks.block ? errc::hook_blocked : errc::permission_denied,
                outcome->reason.empty() ? "this call is not allowed" : outcome->reason);
}

}  // namespace whilst
