#include "runtime/linux/system.hpp"
#include "runtime/policy/modes/named_files.hpp"
#include "runtime/sandbox/sandbox_paths.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"
#include "store/base/paths.hpp"
#include "store/records/job_store.hpp"

#include <whilst/rules.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <array>

namespace whilst {
namespace {

constexpr std::array<std::string_view, 3> mode_names{"plan", "ask", "auto"};
// Below it, no file can be moved between folders.
constexpr int lowest_usable_level = 2;

}  // namespace

std::string_view to_string(mode chosen) {
    return mode_names.at(static_cast<std::size_t>(chosen));
}

std::optional<mode> parse_mode(std::string_view name) {
    const auto* found = std::ranges::find(mode_names, name);
    return found == mode_names.end() ? std::nullopt : std::optional(static_cast<mode>(found - mode_names.begin()));
}

confinement::confinement(const storage& place, confinement_options options)
    : place_(place.resolved()),
      options_(std::move(options)),
      level_(std::min(os::landlock_level(), options_.highest_landlock_level)),
      protected_(protected_paths_of(place_, options_)) {
    if (level_ < lowest_usable_level) {
        obstacle_ = "this kernel lacks Landlock, or has one from before Linux 5.19";
    } else if (lies_in(options_.home, place_.workspace) || lies_in(place_.state_home, place_.workspace)) {
        obstacle_ = "the workspace contains the home folder or whilst's state";
    }
}

ruling confinement::judge(const action& attempt, const policy& rules) const {
    ruling ruled = rules(attempt);
    if (ruled.permission == permission::deny) return ruled;
    if (attempt.effect == effect::writes) return judge_write(attempt, std::move(ruled));
    if (attempt.subject_kind == subject_kind::command) {
        ruling named = judge_named_files(attempt, rules, place_.workspace, options_.home);
        if (named.permission > ruled.permission || named.may_be_denied ||
            (named.permission == permission::ask && !ruled.by_rule))
            ruled = std::move(named);
    }
    if (ruled.permission == permission::deny || attempt.sandboxing == sandboxing::none) return ruled;
    return judge_command(attempt, std::move(ruled));
}

ruling confinement::judge_command(const action& attempt, ruling ruled) const {
    const bool is_guarded = ruled.by_rule && ruled.permission == permission::ask;
    if (mode() == mode::ask) {
        const bool is_free_look =
            attempt.sandboxing == sandboxing::look && options_.confines_looks && obstacle_.empty() && !ruled.by_rule;
        return is_free_look ? ruling{.permission = permission::allow, .reason = "a look", .confined = confined::to_look}
                            : ruled;
    }
    if (attempt.sandboxing == sandboxing::leaves && mode() == mode::plan) {
        return {permission::deny, "in plan mode no command leaves the sandbox. Say what you would run."};
    }
    if (attempt.sandboxing == sandboxing::leaves || !obstacle_.empty()) {
        if (is_guarded) return ruled;
        const bool is_allowed = ruled.permission == permission::allow && !ruled.is_foreign && mode() == mode::automatic;
        if (is_allowed) return ruled;
        return {.reason = obstacle_.empty() ? "it would run outside the sandbox"
                                            : "it cannot be confined, since " + obstacle_,
                .missing_rules = std::move(ruled.missing_rules),
                .leaves_sandbox = true};
    }
    if (!is_guarded) ruled = {permission::allow, fmt::format("{} mode", to_string(mode()))};
    ruled.confined = mode() == mode::plan ? confined::to_look : confined::to_work;
    return ruled;
}

ruling confinement::judge_write(const action& attempt, ruling ruled) const {
    if (mode() == mode::plan) return {permission::deny, "plan mode changes no file. Say what you would change."};
    if (mode() == mode::ask || ruled.by_rule || ruled.permission == permission::allow) return ruled;
    const auto file = place_.workspace / attempt.subject;
    const bool is_protected = std::ranges::count(file, ".git") > 0 || lies_in(options_.home, place_.workspace) ||
                              std::ranges::any_of(protected_, std::bind_front(lies_in, file));
    return is_protected ? ruling{permission::ask, "a change there could make a program run outside the sandbox", true}
                        : ruling{permission::allow, "auto mode"};
}

sandbox_rules confinement::rules_for(confined how) {
    if (!for_looking_) {
        for_looking_ = std::make_shared<sandbox_rules>(rules_for_looking(place_, options_));
        for_looking_->landlock_level = level_;
        // A rule needs its folder.
        place_.make_state_folder();
        place_.files->make_folder(place_.jobs().logs_folder());
    }
    if (how == confined::to_look) return *for_looking_;
    if (!for_working_)
        for_working_ = std::make_shared<sandbox_rules>(rules_for_working(place_, options_, *for_looking_));
    protected_ = protected_paths_of(place_, options_);
    sandbox_rules rules = *for_working_;
    std::ranges::copy_if(protected_, std::back_inserter(rules.read_only), is_kept_read_only);
    return rules;
}

}  // namespace whilst
