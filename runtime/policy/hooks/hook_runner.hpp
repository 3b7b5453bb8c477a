#pragma once

#include <whilst/hook.hpp>

#include <algorithm>
#include <memory>
#include <vector>

namespace whilst {

/// Runs the hooks for an event in order, each seeing what the one before rewrote, and merges what they say.
class hook_runner {
public:
    hook_runner(std::vector<hook> hooks, std::shared_ptr<clock> timer)
        : hooks_(std::move(hooks)), clock_(std::move(timer)) {}

    bool has_any(hook_event event) const { return std::ranges::count(hooks_, event, &hook::event) > 0; }

    /// Stops at the first hook that blocks. One that fails or runs out of time blocks.
    /// The `notice` that it gives is the reason for `stops_run`. The hooks' other notices go to `on_notice`.
    awaitable<hook_output> run(hook_input input, const problem_handler& on_notice) const;

private:
    awaitable<hook_output> run_one(const hook& one, const hook_input& input) const;

    std::vector<hook> hooks_;
    std::shared_ptr<clock> clock_;
};

}  // namespace whilst
