#pragma once

#include "apps/cli/assembly/host.hpp"

/// How every command gets its workspace, and leaves it.
namespace whilst::cli {

/// The workspace that `options` describe, which are left fit for its guests. With no `on_problem`, guests are told.
workspace open_workspace(host& program, agent_options& options, problem_handler on_problem = {});

/// For a command that needs no settings, so that broken ones cannot stop it. Problems go to stderr.
workspace open_plain_workspace(host& program, const std::filesystem::path& folder);

/// Writes each distinct problem to stderr once.
problem_handler problems_to_stderr(host& program);

/// Lets expiry finish if it is due, but only until a signal, and closes `home`. Jobs run on.
awaitable<void> leave_workspace(host& program, workspace home);

/// Runs `work` as `host::interruptibly` does, and then leaves `home`.
awaitable<int> work_and_leave(host& program, workspace home, awaitable<int> work);

}  // namespace whilst::cli
