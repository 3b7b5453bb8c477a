#pragma once

#include "runtime/sandbox/protected_watch.hpp"

#include <whilst/error.hpp>
#include <whilst/policy.hpp>

#include <functional>

namespace whilst {

/// The sandbox as one conversation and its subagents use it. It gives each command its rules, and tells the user if a
/// protected path changed whilst a confined command could have run. With no confinement it does nothing.
class guest_sandbox {
public:
    struct conversation {
        /// What `note` was last given, by this process or an earlier one. Null if there is none.
        std::function<const json::value*()> noted;
        std::function<void(const json::object&)> note;
        /// Whether nothing is running that may yet change a file.
        std::function<bool()> is_idle;
        problem_handler tell_user;
    };

    guest_sandbox(std::shared_ptr<const confinement> confining, std::shared_ptr<working_folder> workspace,
                  conversation owner);

    /// For a command that is about to start in `folder`. Throws `sandbox_unavailable`.
    std::shared_ptr<const sandbox_rules> rules_for(confined how, const std::filesystem::path& folder);
    /// If `failure` says that a command could not be confined, later ones ask, and this throws what the model is told.
    void throw_if_unavailable(const error& failure) const;

    /// Goes on with the watch of an earlier process, which left `jobs` running in `folder`, and perhaps stopped during
    /// a command. Follow it with `check` once the jobs are adopted.
    void resume(std::span<const job_record> jobs, bool was_in_command, const std::filesystem::path& folder);
    void on_end(const job_record& job);
    /// Looks now, since what a command has left running has no end to be told of.
    void check();

private:
    std::shared_ptr<const confinement> confinement_;
    protected_watch watch_;
    conversation owner_;
};

}  // namespace whilst
