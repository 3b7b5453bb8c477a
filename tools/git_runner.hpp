#pragma once

#include <whilst/policy.hpp>
#include <whilst/rules.hpp>
#include <whilst/supervisor.hpp>

namespace whilst::tools {

/// Runs bash scripts of ours in the workspace.
///
/// A repository's settings can name programs, so `git` in a script has no file system monitor, hooks, filters or
/// network, and takes no optional lock. The script is also confined, if it can be.
struct git_runner {
    const supervisor& jobs;
    confinement* sandbox = nullptr;
    std::vector<std::string> write{};  ///< Besides the temporary folders.
    duration timeout = std::chrono::minutes(5);

    /// Gives its stdout, of up to 4 MiB. Throws `whilst::error` with its stderr if it fails.
    awaitable<std::string> run(std::string script) const;
};

}  // namespace whilst::tools
