#pragma once

#include <whilst/supervisor.hpp>

namespace whilst::tools {

/// Runs a bash script of ours in the workspace, and gives its end, whose `answer` is its stdout.
///
/// A repository's settings can name programs, so `git` in the script has no file system monitor, hooks, filters or
/// network, and takes no optional lock.
awaitable<job_end> run_git_script(supervisor& commands, std::string script, duration timeout);

}  // namespace whilst::tools
