#pragma once

#include "frontends/interactive/live_screen.hpp"

#include <whilst/agent.hpp>

namespace whilst::cli {

/// What a person sees of an agent's jobs, and does to them.
class job_panel {
public:
    job_panel(agent& worker, live_screen& screen, storage place, std::vector<std::string> secrets);

    /// Keeps the status rows up to date until it is cancelled. With no job running it sets no timer.
    awaitable<void> keep_status();
    /// Says that a job may have started or ended.
    void wake();

    void list();
    /// These take a handle, an id, or nothing if just one job is running. They throw `whilst::error`.
    awaitable<void> show_log(std::string name);
    awaitable<void> cancel(std::string name);

private:
    awaitable<job_record> find(std::string name);
    awaitable<std::string> latest_output(job_record job, std::size_t limit);
    awaitable<std::string> status_of(job_record job);
    awaitable<void> until_woken();

    agent& worker_;
    live_screen& screen_;
    storage place_;
    std::vector<std::string> secrets_;
    condition changed_;
    bool woken_ = false;
};

}  // namespace whilst::cli
