#pragma once

#include "runtime/sandbox/sandbox_rules.hpp"
#include "runtime/storage/working_folder.hpp"

#include <whilst/policy.hpp>
#include <whilst/process.hpp>

#include <map>

namespace whilst {

/// Says what a confined command may reach. All that a launch needs of the sandbox is the `sandbox_rules` that this
/// gives, which the command's keeper enforces. Each `folder` is a working folder, or empty for the workspace.
class sandbox {
public:
    sandbox(const storage& place, confinement_options options);

    int landlock_level() const { return level_; }
    /// Why commands cannot be confined here. Empty if they can.
    const std::string& obstacle() const { return obstacle_; }
    void give_up(std::string why) { obstacle_ = std::move(why); }

    /// Makes the folders that it grants. Throws `sandbox_unavailable`.
    sandbox_rules rules_for(confined how, const std::filesystem::path& folder = {});
    /// For a script of whilst's own, such as a checkpoint's, which must see hidden files. It can write only temporary
    /// folders and `write`. Null if nothing can be confined.
    std::shared_ptr<const sandbox_rules> rules_for_helper(const std::filesystem::path& folder,
                                                          std::span<const std::string> write);
    /// Runs a confined command, and says in lines for a person what holds on this system. If that cannot run, there
    /// are none, and the sandbox has an obstacle.
    awaitable<std::vector<std::string>> examine(processes helpers);
    /// A change to one of these can make git or whilst run something unconfined.
    const std::vector<std::string>& protected_paths(const std::filesystem::path& folder = {});
    const std::filesystem::path& or_workspace(const std::filesystem::path& folder) const {
        return folder.empty() ? place_.workspace : folder;
    }

private:
    struct folder_rules {
        storage place;
        std::vector<std::string> protected_paths;
        std::optional<sandbox_rules> for_looking{};
        std::optional<sandbox_rules> for_working{};
    };

    folder_rules& rules_of(const std::filesystem::path& folder);
    void follow_rename();
    bool holds_what_is_hidden(const std::filesystem::path& folder) const;

    storage place_;
    working_folder workspace_{place_};
    confinement_options options_;
    int level_;
    std::string obstacle_;
    std::map<std::filesystem::path, folder_rules> folders_;
};

}  // namespace whilst
