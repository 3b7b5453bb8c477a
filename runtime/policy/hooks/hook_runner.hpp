#pragma once

#include <whilst/hook.hpp>

#include <memory>
#include <vector>

namespace whilst {

/// Runs the hooks for an event in order, each seeing what the one before rewrote, and merges what they say.
class hook_runner {
public:
    hook_runner(std::vector<hook> hooks, std::shared_ptr<clock> timer, std::function<void(std::string_view)> on_notice)
        : hooks_(std::move(hooks)), clock_(std::move(timer)), on_notice_(std::move(on_notice)) {}

    bool has_any(hook_event event, const std::string& tool_name = {}) const;

    /// Stops at the first hook that blocks. One that fails or runs out of time blocks.
    awaitable<hook_output> run(hook_input input);

    /// Set once a hook has said that the run must stop.
    const std::optional<std::string>& stop_reason() const { return stop_reason_; }
    void forget_stop() { stop_reason_.reset(); }

private:
    awaitable<hook_output> run_one(const hook& one, const hook_input& input) const;

    std::vector<hook> hooks_;
    std::shared_ptr<clock> clock_;
    std::function<void(std::string_view)> on_notice_;
    std::optional<std::string> stop_reason_;
};

}  // namespace whilst
