#pragma once

#include "runtime/async/semaphore.hpp"
#include "runtime/conversation/history.hpp"

#include <whilst/hook.hpp>
#include <whilst/policy.hpp>

namespace whilst {

/// Decides whether a call may run, and where: by the hooks, the rules, the mode, earlier approvals and the user.
class authoriser {
public:
    /// `shared` must outlive it.
    authoriser(const asio::any_io_executor& executor, const workspace_options& shared, approver ask);

    struct setting {
        policy rules;
        std::filesystem::path folder;
        history& approvals;  ///< Keeps what a yes also covers.
    };

    /// Gives how the call is to be confined. Throws `permission_denied` or `hook_blocked`. Questions come one at a
    /// time.
    awaitable<confined> authorise(approval_request request, const hook_output& from_hooks,
                                  const std::function<std::string()>& preview, const setting& where);
    /// Why commands cannot be confined although the mode would have them, the first time that this is asked.
    std::string unexplained_obstacle();

private:
    struct verdict {
        bool allowed = false;
        decided_by by = decided_by::policy;
        std::string reason{};
    };

    std::optional<verdict> decide_unasked(approval_request& request, const hook_output& from_hooks,
                                          const setting& where) const;
    bool was_approved_before(const approval_request& request, const history& approvals) const;
    awaitable<verdict> ask(const approval_request& request, history& approvals);

    const workspace_options& shared_;
    approver ask_;
    bool has_explained_obstacle_ = false;
    semaphore one_question_;
};

}  // namespace whilst
