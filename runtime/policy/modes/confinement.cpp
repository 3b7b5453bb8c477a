#include "runtime/policy/modes/named_files.hpp"
#include "runtime/sandbox/sandbox.hpp"
#include "store/base/paths.hpp"

#include <fmt/format.h>

#include <array>

namespace whilst {
namespace {

constexpr std::array<std::string_view, 3> mode_names{"plan", "ask", "auto"};

}  // namespace

std::string_view to_string(mode chosen) {
    return mode_names.at(static_cast<std::size_t>(chosen));
}

std::optional<mode> parse_mode(std::string_view name) {
    const auto* found = std::ranges::find(mode_names, name);
    return found == mode_names.end() ? std::nullopt : std::optional(static_cast<mode>(found - mode_names.begin()));
}

confinement::confinement(const storage& place, confinement_options options)
    : options_(std::move(options)), sandbox_(std::make_shared<whilst::sandbox>(place, options_)) {}

const std::string& confinement::obstacle() const {
    return sandbox_->obstacle();
}

std::shared_ptr<const sandbox_rules> confinement::rules_for(confined how, const std::filesystem::path& folder) const {
    return std::make_shared<const sandbox_rules>(sandbox_->rules_for(how, folder));
}

std::shared_ptr<const sandbox_rules> confinement::rules_for_helper(const std::filesystem::path& folder,
                                                                   std::span<const std::string> write) const {
    return sandbox_->rules_for_helper(folder, write);
}

ruling confinement::judge(const action& attempt, const policy& rules, const std::filesystem::path& folder) const {
    ruling ruled = rules(attempt);
    if (ruled.permission == permission::deny) return ruled;
    if (attempt.effect == effect::writes) return judge_write(attempt, std::move(ruled), sandbox_->or_workspace(folder));
    if (attempt.subject_kind == subject_kind::command) {
        ruling named = judge_named_files(attempt, rules, sandbox_->or_workspace(folder), options_.home);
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
            attempt.sandboxing == sandboxing::look && options_.confines_looks && obstacle().empty() && !ruled.by_rule;
        return is_free_look ? ruling{.permission = permission::allow, .reason = "a look", .confined = confined::to_look}
                            : ruled;
    }
    if (attempt.sandboxing == sandboxing::unconfined && mode() == mode::plan) {
        return {permission::deny, "in plan mode no command leaves the sandbox. Say what you would run."};
    }
    if (attempt.sandboxing == sandboxing::unconfined || !obstacle().empty()) {
        if (is_guarded) return ruled;
        const bool is_allowed = ruled.permission == permission::allow && !ruled.is_foreign && mode() == mode::automatic;
        if (is_allowed) return ruled;
        return {.reason = obstacle().empty() ? "it would run outside the sandbox"
                                             : "it cannot be confined, since " + obstacle(),
                .missing_rules = std::move(ruled.missing_rules),
                .leaves_sandbox = true};
    }
    if (!is_guarded) ruled = {permission::allow, fmt::format("{} mode", to_string(mode()))};
    ruled.confined = mode() == mode::plan ? confined::to_look : confined::to_work;
    return ruled;
}

ruling confinement::judge_write(const action& attempt, ruling ruled, const std::filesystem::path& folder) const {
    if (mode() == mode::plan) return {permission::deny, "plan mode changes no file. Say what you would change."};
    if (mode() == mode::ask || ruled.by_rule || ruled.permission == permission::allow) return ruled;
    const auto file = folder / attempt.subject;
    const bool is_protected =
        std::ranges::count(file, ".git") > 0 || lies_in(options_.home, folder) ||
        std::ranges::any_of(sandbox_->protected_paths(folder), [&](const auto& one) { return lies_in(file, one); });
    return is_protected ? ruling{permission::ask, "a change there could make a program run outside the sandbox", true}
                        : ruling{permission::allow, "auto mode"};
}

}  // namespace whilst
