#include "config/governance.hpp"

#include "commands/trust.hpp"
#include "config/policy_settings.hpp"

#include <whilst/audit_log.hpp>

#include <boost/algorithm/string/erase.hpp>
#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {
namespace {

bool is_allow_rule(const rule& one) {
    return one.permission == permission::allow;
}

bool mentions_hooks(const settings_file& file) {
    const auto* hooks = file.root.if_contains("hooks");
    return hooks != nullptr && !hooks->is_null() && (!hooks->is_object() || !hooks->get_object().empty());
}

/// Rules that keep leave to write files from becoming leave to do more.
class self_protection {
public:
    self_protection(const storage& place, std::vector<rule>& rules) : workspace_(place.workspace), rules_(rules) {}

    void guard(const std::filesystem::path& path, permission kind, const char* why) {
        std::error_code unresolved;
        const auto inside = weakly_canonical(absolute(path, unresolved), unresolved).lexically_relative(workspace_);
        if (inside.empty() || *inside.begin() == "..") return;
        const auto pattern = inside == "." ? "**" : literal_path_pattern(inside.native());
        rules_.push_back({kind, fmt::format("write_file(./{})", pattern), why});
    }

    void guard_scripts_of(std::string_view command) {
        for (std::string word : words_in_command(command)) {
            for (const char* root : {"$CLAUDE_PROJECT_DIR/", "${CLAUDE_PROJECT_DIR}/"}) boost::erase_all(word, root);
            std::error_code missing;
            if (!is_regular_file(workspace_ / word, missing)) continue;
            guard(workspace_ / word, permission::ask, "built in: a hook uses this file");
        }
    }

private:
    std::filesystem::path workspace_;
    std::vector<rule>& rules_;
};

}  // namespace

governance govern(agent_options& options, const configuration& settings, const invocation& asked) {
    constexpr const char* holds_settings = "built in: this file holds the user's own rules and hooks";
    const storage place = options.storage.resolved();
    governance result;
    std::vector<rule> rules = asked.rules;
    self_protection protection(place, rules);
    for (const settings_file& file : settings.files()) {
        auto own = rules_in(file);
        const bool grants = mentions_hooks(file) || std::ranges::any_of(own, is_allow_rule);
        const bool is_ignored = grants && file.from_workspace && !is_trusted(file, place);
        if (is_ignored) {
            std::erase_if(own, is_allow_rule);
            result.warning = fmt::format(
                "the hooks and allow rules in {} are ignored: it is new or has changed. Read it, then run whilst "
                "trust.",
                file.name);
        }
        rules.insert(rules.end(), own.begin(), own.end());
        if (!file.from_workspace) protection.guard(file.path, permission::deny, holds_settings);
        if (is_ignored) continue;
        for (const auto& one : hooks_in(file, options.tools)) {
            options.hooks.push_back(make_command_hook(one.event, one.command, one.timeout));
            options.hooks.back().tools = one.tools;
            protection.guard_scripts_of(one.command);
        }
    }
    if (const auto users = user_settings_path(); !users.empty()) {
        protection.guard(users, permission::deny, holds_settings);
    }
    protection.guard(place.state_home, permission::deny, "built in: trust and approvals are kept here");
    // A change gains nothing without new trust, but could drop a guard.
    protection.guard(place.workspace / "whilst.json", permission::ask, "built in: this file holds rules and hooks");

    result.allows_something = std::ranges::any_of(rules, is_allow_rule);
    options.policy = make_rule_policy(rules, options.tools, place.workspace);
    options.audit = audit_log(place, options.secrets);
    return result;
}

}  // namespace whilst::cli
