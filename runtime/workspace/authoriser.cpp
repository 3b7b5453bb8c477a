#include "runtime/workspace/authoriser.hpp"

#include "runtime/policy/approvals.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

namespace whilst {

authoriser::authoriser(const asio::any_io_executor& executor, const workspace_options& shared, approver ask)
    : shared_(shared), ask_(std::move(ask)), one_question_(executor, 1) {}

std::string authoriser::unexplained_obstacle() {
    const confinement& modes = *shared_.confinement;
    const bool is_news = modes.mode() != mode::ask && !modes.obstacle().empty();
    return is_news && !std::exchange(has_explained_obstacle_, true) ? modes.obstacle() : "";
}

bool authoriser::was_approved_before(const approval_request& request, const history& approvals) const {
    std::vector<std::string> saved;
    try {
        saved = saved_approvals(shared_.storage);
    } catch (const error& failure) {
        // Asking again does no harm.
        if (failure.code() != errc::storage_error) throw;
    }
    return is_covered(request, [&](const std::string& grant) {
        return approvals.is_approved(grant) || std::ranges::count(saved, grant) > 0;
    });
}

std::optional<authoriser::verdict> authoriser::decide_unasked(approval_request& request, const hook_output& from_hooks,
                                                              const setting& where) const {
    if (from_hooks.block) return verdict{false, decided_by::hook, *from_hooks.block};
    const action& attempt = request.action;
    ruling& decided = request.ruling =
        shared_.confinement ? shared_.confinement->judge(attempt, where.rules, where.folder) : where.rules(attempt);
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
        const bool is_look = decided.confined == confined::to_look && shared_.confinement->mode() == mode::ask;
        return verdict{decided.permission == permission::allow,
                       hook_wins ? decided_by::hook
                       : is_look ? decided_by::look
                                 : decided_by::policy,
                       decided.reason};
    }
    if (!hook_wins && was_approved_before(request, where.approvals)) return verdict{true, decided_by::earlier_approval};
    if (!ask_) return verdict{false, decided_by::policy, "this call needs approval, and nobody can be asked"};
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
    const auto grants = grants_for(request, answer.granted ? answer.covers : approval::scope::this_call);
    for (const std::string& grant : grants) approvals.approve(grant);
    if (answer.is_saved && !grants.empty()) save_approvals(shared_.storage, grants);
    if (!answer.granted && answer.reason.empty()) answer.reason = "the user said no";
    co_return verdict{answer.granted, decided_by::approver, std::move(answer.reason)};
}

awaitable<confined> authoriser::authorise(approval_request request, const hook_output& from_hooks,
                                          const std::function<std::string()>& preview, const setting& where) {
    auto outcome = decide_unasked(request, from_hooks, where);
    if (!outcome) {
        const bool is_behind_another = one_question_.size() > 0;
        auto permit = one_question_.request();
        co_await permit.wait();
        // Another agent's question may have been answered for good meanwhile.
        if (is_behind_another) outcome = decide_unasked(request, from_hooks, where);
        if (!outcome) {
            request.preview = preview();
            outcome = co_await ask(request, where.approvals);
        }
    }
    if (shared_.audit)
        shared_.audit(
            {request.action, outcome->allowed, outcome->by, outcome->reason, where.approvals.id(), request.call_id});
    if (outcome->allowed) co_return request.ruling.confined;
    throw error(from_hooks.block ? errc::hook_blocked : errc::permission_denied,
                outcome->reason.empty() ? "this call is not allowed" : outcome->reason);
}

}  // namespace whilst
