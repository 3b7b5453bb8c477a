#pragma once

#include "apps/cli/host.hpp"

#include <whilst/agent.hpp>

/// How every command gets its workspace, and leaves it.
namespace whilst::cli {

/// The workspace that `options` describe, which are left fit for its guests. Without `on_problem`, they hear of those.
workspace open_workspace(host& program, agent_options& options, problem_handler on_problem = {});

/// For a command that needs no settings, and that those which are broken must not stop. Problems go to stderr.
workspace open_plain_workspace(host& program, const std::filesystem::path& folder);

/// Writes each distinct problem to stderr once.
problem_handler problems_to_stderr(host& program);

/// Runs `work` as `host::interruptibly` does, then expiry if that is due, and closes `home`. Jobs run on.
awaitable<int> work_and_leave(host& program, workspace home, awaitable<int> work);

}  // namespace whilst::cli
