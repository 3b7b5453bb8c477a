#pragma once

#include "apps/cli/terminal/console.hpp"

#include <whilst/agent.hpp>

#include <optional>
#include <span>
#include <vector>

namespace whilst::cli {

/// Closes an agent, then tells the user what it used, what was stopped, what runs on and how to pick it up.
class shutdown_report {
public:
    shutdown_report(agent& worker, storage place) : worker_(worker), place_(std::move(place)) {}

    /// May be called again; the first mode holds.
    awaitable<void> close(close_mode mode);
    /// Call it after `close`. It gives only the usage if the run did not fail and left no job.
    void say(console& screen, std::string_view command, bool failed, std::span<const std::string> secrets);

private:
    bool runs_on(const job_record& job);
    bool can_go_on() const;

    agent& worker_;
    storage place_;
    std::optional<std::vector<job_record>> running_before_;
    std::vector<std::string> leftovers_stopped_;
};

/// For `--continue`, which takes the newest conversation: names the others that have yet to hear of a job's end.
awaitable<void> name_other_conversations(console& screen, const agent_options& options, std::string chosen_id);

}  // namespace whilst::cli
