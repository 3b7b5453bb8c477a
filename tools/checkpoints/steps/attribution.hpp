#pragma once

#include "tools/checkpoints/steps/timeline.hpp"

#include <whilst/tools/checkpoints.hpp>

#include <unordered_set>

/// Decides, without I/O, whose each change of a period is and whether it can be taken back.
namespace whilst::tools::checkpointing {

/// A change, and what is known of it.
struct claim : change {
    std::size_t step = 0;
    std::size_t period = 0;  ///< It orders the claims in time, as `step` does not if a job ends late.
    undo_doubt doubt = undo_doubt::none;
    std::optional<undo_obstacle> obstacle{};
    bool is_unsaved = false;
    bool is_built = false;  ///< It is unsaved, but a build makes it again.

    bool can_be_undone() const { return !obstacle && !is_unsaved; }
};

/// When one step's jobs ran.
struct job_times {
    intervals all;
    intervals but_services;
};

/// What else went on during a period.
struct circumstances {
    std::map<std::size_t, job_times> jobs;                 ///< By step.
    std::map<std::string, std::size_t> steps_of_jobs;      ///< For the subagents that wrote.
    bool has_company = false;                              ///< Another conversation was at work in the tree.
    std::unordered_set<std::string> written_by_others{};   ///< Versions.
    std::multimap<std::string, entry> undone_by_others{};  ///< What their undos put at each path.
};

std::vector<claim> attribute(const period& during, std::size_t period_number, std::vector<change> changes,
                             const circumstances& around);

}  // namespace whilst::tools::checkpointing
