#pragma once

#include <whilst/agent.hpp>

#include <string>

namespace whilst::cli {

/// Sees an agent through a task that takes more than one prompt.
class conductor {
public:
    virtual ~conductor() = default;

    /// Stands in for `worker.async_run(prompt)`, and fails as that does, also when the agent is closed.
    virtual awaitable<run_result> conduct(agent& worker, std::string prompt) = 0;
};

}  // namespace whilst::cli
