#include "config/governance.hpp"

#include "config/hook_scripts.hpp"
#include "config/policy_settings.hpp"
#include "config/trust_store.hpp"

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
    self_protection(const storage& place, std::vector<rule>& rules)
        : workspace_(place.workspace), added_(place.added_folders), rules_(rules) {}

    void guard(const std::filesystem::path& path, permission kind, const char* why) {
        std::error_code unresolved;
        const auto whole = weakly_canonical(absolute(path, unresolved), unresolved);
        const auto holds_it = [&](const std::filesystem::path& folder) {
            const auto way = whole.lexically_relative(folder);
            return !way.empty() && *way.begin() != "..";
        };
        if (holds_it(workspace_)) {
            const auto inside = whole.lexically_relative(workspace_);
            rules_.push_back(
                {kind, fmt::format("write_file(./{})", inside == "." ? "**" : literal_path_pattern(inside.native())),
                 why});
        } else if (std::ranges::any_of(added_, holds_it)) {
            rules_.push_back({kind, fmt::format("write_file({})", literal_path_pattern(whole.native())), why});
        }
    }

    void guard_scripts_of(std::string_view command) {
        auto words = words_in_command(command);
        words.merge(scripts_run_by(command, workspace_));
        for (std::string word : words) {
            for (const char* root : {"$CLAUDE_PROJECT_DIR/", "${CLAUDE_PROJECT_DIR}/"}) boost::erase_all(word, root);
            std::error_code missing;
            if (!is_regular_file(workspace_ / word, missing)) continue;
            guard(workspace_ / word, permission::ask, "built in: a hook uses this file");
        }
    }

private:
    std::filesystem::path workspace_;
    std::span<const std::filesystem::path> added_;
    std::vector<rule>& rules_;
};

awaitable<hook_output> run_if_unchanged(hook inner, std::string command, trust_store trust, const hook_input& input) {
    const std::string changed = trust.changed_among(scripts_run_by(command, input.workspace));
    if (changed.empty()) co_return co_await inner.run(input);
    hook_output output;
    output.notice =
        fmt::format("a {} hook was not run: {} has changed since it was trusted. Read it, then run whilst trust.",
                    to_string(input.event), changed);
    // These may be guards, and what a guard has not seen must not pass.
    if (input.event == hook_event::pre_tool_use || input.event == hook_event::post_tool_use)
        output.block = output.notice;
    co_return output;
}

hook hook_of(const hook_setting& setting, const settings_file& file, const storage& place) {
    hook made = make_command_hook(setting.event, setting.command, setting.timeout);
    made.tools = setting.tools;
    if (file.from_workspace) made.run = std::bind_front(run_if_unchanged, made, setting.command, trust_store(place));
    return made;
}

bool awaits_trust(const settings_file& file, const agent_options& options) {
    const storage& place = options.storage;
    const bool grants = mentions_hooks(file) || std::ranges::any_of(rules_in(file), is_allow_rule) ||
                        !added_folders_of(file, place.workspace).empty();
    if (!file.from_workspace || !grants) return false;
    // A mistake in hooks that nobody has trusted must not stop the run.
    const auto scripts = [&] { return scripts_of(hooks_in(file, options.tools), place.workspace); };
    return !trust_store(place).trusts(file, scripts);
}

}  // namespace

std::vector<std::string> govern(agent_options& options, const configuration& settings, const invocation& asked) {
    constexpr const char* holds_settings = "built in: this file holds the user's own rules and hooks";
    storage& place = options.storage = options.storage.resolved();
    std::vector<std::string> warnings;
    std::vector<rule> rules = asked.rules;
    std::vector<std::string> hook_commands;
    for (const auto& folder : asked.added_folders) place.add_folder(folder);

    for (const settings_file& file : settings.files()) {
        const bool is_ignored = awaits_trust(file, options);
        std::ranges::copy_if(rules_in(file), std::back_inserter(rules),
                             [&](const rule& one) { return !is_ignored || !is_allow_rule(one); });
        if (is_ignored) {
            warnings.push_back(
                fmt::format("the hooks{} and allow rules in {} are ignored: it is new or has changed. Read it, then "
                            "run whilst trust.",
                            added_folders_of(file, place.workspace).empty() ? "" : ", added folders", file.name));
            continue;
        }
        for (const auto& folder : added_folders_of(file, place.workspace)) place.add_folder(folder);
        for (const auto& one : hooks_in(file, options.tools)) {
            options.hooks.push_back(hook_of(one, file, place));
            hook_commands.push_back(one.command);
        }
    }

    self_protection protection(place, rules);
    for (const std::string& command : hook_commands) protection.guard_scripts_of(command);
    for (const settings_file& file : settings.files()) {
        if (!file.from_workspace) protection.guard(file.path, permission::deny, holds_settings);
    }
    if (const auto users = user_settings_path(); !users.empty()) {
        protection.guard(users, permission::deny, holds_settings);
    }
    protection.guard(place.state_home, permission::deny, "built in: trust and approvals are kept here");
    // A change gains nothing without new trust, but could drop a guard.
    protection.guard(place.workspace / "whilst.json", permission::ask, "built in: this file holds rules and hooks");

    options.policy = make_rule_policy(rules, options.tools, place.workspace, place.added_folders);
    options.audit = audit_log(place, options.secrets);
    return warnings;
}

}  // namespace whilst::cli
