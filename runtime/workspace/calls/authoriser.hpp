#pragma once

#include "runtime/async/semaphore.hpp"
#include "runtime/conversation/history.hpp"

#include <whilst/hook.hpp>
#include <whilst/policy.hpp>

namespace whilst {

/// Decides whether a call may run, and where: by the hooks, the rules, the mode, earlier approvals and the user.
class authoriser {
public:
    using auditor = std::function<void(const decision&)>;

    /// `sandbox` may be null. Without a `place`, no approval is saved.
    authoriser(const asio::any_io_executor& executor, policy rules, approver ask, auditor audit,
               std::shared_ptr<confinement> sandbox = nullptr, std::optional<storage> place = std::nullopt);

    bool allows_unasked(const action& attempt) const { return rules_(attempt).permission == permission::allow; }

    /// Gives how the call is to be confined. Throws `permission_denied` or `hook_blocked`. `approvals` keeps what a yes
    /// also covers. Questions come one at a time.
    awaitable<confined> authorise(approval_request request, const hook_output& from_hooks,
                                  const std::function<std::string()>& preview, history& approvals);

    const std::shared_ptr<confinement>& sandbox() const { return sandbox_; }

private:
    struct verdict {
        bool allowed = false;
        std::string by;
        std::string reason{};
    };

    std::optional<verdict> decide_unasked(approval_request& request, const hook_output& from_hooks,
                                          const history& approvals) const;
    bool was_approved_before(const approval_request& request, const history& approvals) const;
    awaitable<verdict> ask(const approval_request& request, history& approvals);

    policy rules_;
    approver ask_;
    auditor audit_;
    std::shared_ptr<confinement> sandbox_;
    std::optional<storage> place_;
    semaphore one_question_;
};

}  // namespace whilst
