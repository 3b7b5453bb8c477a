#pragma once

#include <whilst/policy.hpp>
#include <whilst/sandbox_rules.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// The strictest comes first. docs/sandbox.md says what each lets run unasked.
enum class mode { plan, ask, automatic };

/// `plan`, `ask` or `auto`.
std::string_view to_string(mode chosen);
std::optional<mode> parse_mode(std::string_view name);

struct confinement_options {
    whilst::mode mode = mode::ask;
    /// Whose credentials are hidden, and whose caches may be written.
    std::filesystem::path home{};
    std::vector<std::filesystem::path> write{};  ///< In `automatic`.
    std::vector<std::filesystem::path> hide{};
    /// Files that whilst reads or runs unconfined, besides git's and the usual settings files.
    std::vector<std::filesystem::path> protect{};
    bool confines_looks = true;  ///< In `ask`. Otherwise a look is judged as any command is.
    int highest_landlock_level = 99;
};

/// A workspace's mode and its sandbox, for `agent_options::confinement`. The mode may change at any time, and holds
/// from the next call.
class confinement {
public:
    confinement(const storage& place, confinement_options options);

    whilst::mode mode() const { return options_.mode; }
    void set_mode(whilst::mode chosen) { options_.mode = chosen; }

    int landlock_level() const { return level_; }

    /// Why commands cannot be confined here. Empty if they can.
    const std::string& obstacle() const { return obstacle_; }
    /// From now on, `plan` and `automatic` ask for each command.
    void give_up(std::string why) { obstacle_ = std::move(why); }

    /// What the mode makes of what `rules` say of `attempt`.
    ruling judge(const action& attempt, const policy& rules) const;

    /// Makes the folders that it grants. Throws `sandbox_unavailable`.
    sandbox_rules rules_for(confined how);

    /// A change to one of these can make git or whilst run something unconfined.
    const std::vector<std::string>& protected_paths() const { return protected_; }

private:
    ruling judge_command(const action& attempt, ruling ruled) const;
    ruling judge_write(const action& attempt, ruling ruled) const;

    storage place_;
    confinement_options options_;
    int level_;
    std::string obstacle_;
    std::vector<std::string> protected_;
    std::optional<sandbox_rules> for_looking_;
    std::optional<sandbox_rules> for_working_;
};

}  // namespace whilst
