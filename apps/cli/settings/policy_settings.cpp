#include "apps/cli/settings/policy_settings.hpp"

#include "apps/cli/settings/hook_scripts.hpp"
#include "apps/cli/settings/mcp_settings.hpp"
#include "apps/cli/settings/mode_settings.hpp"
#include "apps/cli/settings/settings_node.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/paths.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::cli {
namespace {

std::vector<std::string> tools_of_matcher(const settings_node& matcher, std::span<const tool> tools) {
    const std::string given = matcher.text();
    try {
        return tools_matching(given, tools);
    } catch (const error& failure) {
        matcher.reject(failure.what());
    }
}

hook_setting hook_at(const settings_node& entry, hook_event event, const std::vector<std::string>& tools) {
    entry.require_keys_among({"type", "command", "timeout", "statusMessage"});
    if (entry["type"].is_given() && entry["type"].text() != "command") entry["type"].reject("must be \"command\"");
    hook_setting made{.event = event, .command = entry["command"].text()};
    if (trimmed(made.command).empty()) entry["command"].reject("a hook needs a command");
    if (made.command.find('\0') != std::string::npos) entry["command"].reject("must not hold a NUL character");
    if (entry["timeout"].is_given()) made.timeout = entry["timeout"].seconds();
    if (event == hook_event::pre_tool_use || event == hook_event::post_tool_use) made.tools = tools;
    return made;
}

std::vector<rule> rules_in(const settings_file& file) {
    const settings_node permissions(file, "permissions");
    permissions.require_keys_among({"allow", "ask", "deny"});
    std::vector<rule> rules;
    const auto add = [&](std::string_view key, permission kind) {
        const auto list = permissions[key];
        const std::string source = list.source();
        std::size_t index = 0;
        for (const auto& item : list.items())
            rules.push_back({kind, item.text(), fmt::format("{}[{}]", source, index++)});
    };
    add("allow", permission::allow);
    add("ask", permission::ask);
    add("deny", permission::deny);
    return rules;
}

std::vector<hook_setting> hooks_in(const settings_file& file, std::span<const tool> tools) {
    const settings_node events(file, "hooks");
    events.require_keys_among({"UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"});
    std::vector<hook_setting> hooks;
    for (const auto event : hook_events) {
        for (const auto& group : events[to_string(event)].items()) {
            group.require_keys_among({"matcher", "hooks"});
            if (!group["hooks"].is_given()) group.reject("needs a list of \"hooks\"");
            const auto names = tools_of_matcher(group["matcher"], tools);
            for (const auto& entry : group["hooks"].items()) hooks.push_back(hook_at(entry, event, names));
        }
    }
    return hooks;
}

std::vector<std::filesystem::path> folders_in(const std::vector<settings_node>& items,
                                              const std::filesystem::path& workspace) {
    std::vector<std::filesystem::path> folders;
    for (const auto& item : items) {
        if (!trimmed(item.text()).empty()) folders.push_back(folder_named(item.text(), workspace));
    }
    return folders;
}

}  // namespace

std::filesystem::path folder_named(std::string_view name, const std::filesystem::path& workspace) {
    return (workspace / with_home(trimmed(name) == "~" ? "~/" : trimmed(name))).lexically_normal();
}

bool file_policy::grants() const {
    return flaw_in_hooks || !hooks.empty() || !servers.empty() || !executors.empty() || !added_folders.empty() ||
           !sandbox_write.empty() || mode.value_or(mode::plan) != mode::plan ||
           std::ranges::count(rules, permission::allow, &rule::permission) > 0;
}

std::set<std::string> file_policy::scripts(const std::filesystem::path& workspace) const {
    std::set<std::string> names;
    for (const hook_setting& one : hooks) names.merge(scripts_run_by(one.command, workspace));
    for (const mcp_server_options& one : servers) {
        std::string line;
        for (const std::string& word : one.command) line += shell_word(word) + ' ';
        names.merge(scripts_run_by(line, workspace));
    }
    return names;
}

file_policy policy_of(const settings_file& file, const agent_options& agent) {
    if (file.lists_only_servers()) {
        try {
            if (file.flaw) std::rethrow_exception(file.flaw);
            return {.servers = servers_in(file)};
        } catch (const error& flaw) {
            return {.servers = {{.name = file.name, .problem = flaw.what()}}};
        }
    }
    if (file.is_claude_codes()) return claude_policy_of(file, agent);
    file_policy made{.rules = rules_in(file), .servers = servers_in(file), .executors = executors_in(file)};
    const settings_node added(file, "add_dir");
    made.added_folders = folders_in(added.is_text() ? std::vector{added} : added.items(), agent.storage.workspace);
    const settings_node chosen(file, "mode");
    if (!chosen.text().empty()) made.mode = mode_of_setting({.value = chosen.text(), .source = chosen.source()});
    const settings_node sandbox(file, "sandbox");
    sandbox.require_keys_among({"write", "hide"});
    made.sandbox_write = folders_in(sandbox["write"].items(), agent.storage.workspace);
    made.sandbox_hide = folders_in(sandbox["hide"].items(), agent.storage.workspace);
    try {
        made.hooks = hooks_in(file, agent.tools);
    } catch (const error&) {
        made.flaw_in_hooks = std::current_exception();
    }
    return made;
}

}  // namespace whilst::cli
