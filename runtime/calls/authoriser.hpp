#pragma once

#include "async/semaphore.hpp"
#include "conversation/history.hpp"

#include <whilst/hook.hpp>
#include <whilst/policy.hpp>

namespace whilst {

/// Decides whether a call may run: by the policy and the hooks' word, by an earlier approval, or else by asking.
class authoriser {
public:
    using auditor = std::function<void(const decision&)>;

    authoriser(const asio::any_io_executor& executor, policy rules, approver ask, auditor audit);

    bool allows_unasked(const action& attempt) const { return rules_(attempt).permission == permission::allow; }

    /// Audits the outcome, and throws a refusal. `preview` is called only if somebody is to be asked. `approvals` is
    /// the conversation that remembers what was approved for good.
    awaitable<void> authorise(approval_request request, const hook_output& from_hooks,
                              const std::function<std::string()>& preview, history& approvals);

private:
    struct verdict {
        bool allowed = false;
        const char* by = "policy";
        std::string reason;
    };

    std::optional<verdict> decide_unasked(approval_request& request, const hook_output& from_hooks,
                                          const history& approvals) const;
    awaitable<verdict> ask(const approval_request& request, history& approvals);

    policy rules_;
    approver ask_;
    auditor audit_;
    semaphore one_question_;
};

}  // namespace whilst
