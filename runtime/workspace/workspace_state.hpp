#pragma once

#include "runtime/conversation/inbox.hpp"
#include "runtime/jobs/supervisor_state.hpp"
#include "runtime/policy/hooks/hook_runner.hpp"
#include "runtime/workspace/expiry.hpp"

#include <whilst/observer.hpp>

#include <map>

namespace whilst {

/// The parts of a workspace, which are put together here and nowhere else.
class workspace_state {
    /// Those who hear of the workspace's problems, if its options name nobody. Jobs may outlive the rest of this.
    using audience = std::list<observer*>;

public:
    workspace_state(const asio::any_io_executor& executor, workspace_options given);

    void report(std::string_view problem) const { options.on_problem(problem); }
    /// Throws as `workspace::send` does.
    void post(std::string_view conversation, const inbox_item& item) const;

    const std::shared_ptr<audience> observers = std::make_shared<audience>();
    const workspace_options options;
    const std::shared_ptr<job_engine> engine;
    supervisor jobs;
    const hook_runner hooks;
    whilst::expiry expiry;
    /// The tools that may have written a log. Whoever reads one may not have them: a subagent, or after `remove_tool`.
    std::map<std::string, remote_name> log_writers;

private:
    workspace_options completed(workspace_options given) const;
};

}  // namespace whilst
