#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/hook_condition.hpp"
#include "apps/cli/settings/hook_scripts.hpp"
#include "apps/cli/settings/mode_settings.hpp"
#include "apps/cli/settings/trust_store.hpp"
#include "runtime/git/repository.hpp"
#include "runtime/storage/working_folder.hpp"
#include "store/base/paths.hpp"

#include <whilst/audit_log.hpp>
#include <whilst/claude_code.hpp>

#include <boost/algorithm/string/erase.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

namespace whilst::cli {
namespace {

/// Adds a rule for a file that the file tools can reach, so that leave to write files is not leave to do more.
void guard_file(std::vector<rule>& rules, const agent_options& agent, const std::filesystem::path& file,
                permission kind, const char* why, effect against = effect::writes) {
    const storage& place = agent.storage;
    const std::string tool = tool_standing_for(against, agent.tools);
    const auto whole = without_links(absolute(file));
    if (lies_in(whole, place.workspace)) {
        const auto inside = whole.lexically_relative(place.workspace);
        rules.push_back(
            {kind, fmt::format("{}(./{})", tool, inside == "." ? "**" : literal_path_pattern(inside.native())), why});
    } else if (lies_in_any(whole.native(), place.added_folders)) {
        rules.push_back({kind, fmt::format("{}({})", tool, literal_path_pattern(whole.native())), why});
    }
}

void guard_scripts_of(std::string_view command, std::vector<rule>& rules, const agent_options& agent) {
    const storage& place = agent.storage;
    auto words = words_in_command(command);
    words.merge(scripts_run_by(command, place.workspace));
    for (std::string word : words) {
        for (const char* root : {"$CLAUDE_PROJECT_DIR/", "${CLAUDE_PROJECT_DIR}/"}) boost::erase_all(word, root);
        if (std::error_code missing; is_regular_file(place.workspace / word, missing))
            guard_file(rules, agent, place.workspace / word, permission::ask, "built in: a hook uses this file");
    }
}

std::string objection_to_scripts(const trust_store& trust, const std::set<std::string>& scripts,
                                 const std::filesystem::path& folder) {
    const std::string changed = trust.changed_among(scripts, folder);
    return changed.empty() ? "" : changed + " has changed since it was trusted. Read it, then run whilst trust.";
}

awaitable<hook_output> run_if_unchanged(hook inner, std::string command, trust_store trust, const hook_input& input) {
    const std::string objection =
        objection_to_scripts(trust, scripts_run_by(command, input.workspace), input.workspace);
    if (objection.empty()) co_return co_await inner.run(input);
    hook_output output;
    output.notice = fmt::format("a {} hook was not run: {}", to_string(input.event), objection);
    // A hook on a call may be a guard, and what a guard has not seen must not pass.
    if (input.event == hook_event::pre_tool_use || input.event == hook_event::post_tool_use)
        output.block = output.notice;
    co_return output;
}

hook hook_of(const hook_setting& setting, const settings_file& file, const agent_options& options) {
    const std::string command =
        setting.is_detached ? fmt::format("{{ {}\n}} <&0 &>/dev/null &", setting.command) : setting.command;
    hook made = setting.is_claude_codes ? claude_code::make_hook(setting.event, command, setting.timeout)
                                        : make_command_hook(setting.event, command, setting.timeout);
    made.tools = setting.tools;
    if (file.from_workspace)
        made.run = std::bind_front(run_if_unchanged, made, setting.command, trust_store(options.storage));
    return setting.only_if.empty() ? made : with_condition(made, setting.only_if, options);
}

const char* names_of_grants(const file_policy& given, const settings_file& file) {
    if (!given.servers.empty()) return file.lists_only_servers() ? "MCP servers" : "MCP servers, hooks and allow rules";
    const bool has_more =
        !given.added_folders.empty() || !given.sandbox_write.empty() || given.mode || !given.executors.empty();
    return has_more ? "hooks, mode, executors, added folders and allow rules" : "hooks and allow rules";
}

/// Applies a file's guards and, unless it awaits trust, its grants. Gives the commands of its hooks.
std::vector<std::string> apply_file(const settings_file& file, agent_options& options, policy_in_force& in_force) {
    storage& place = options.storage;
    const file_policy given = policy_of(file, options);
    if (!given.unhonoured.empty()) {
        in_force.warnings.push_back(
            fmt::format("{} has guards that do not hold here: {}", file.name, fmt::join(given.unhonoured, "; ")));
    }
    if (file.from_workspace && file.root.contains("prices"))
        in_force.warnings.push_back(
            fmt::format("the prices in {} are ignored: only your own settings give any", file.name));
    const auto scripts = [&] { return given.scripts(place.workspace); };
    const bool awaits_trust = file.from_workspace && given.grants() && !trust_store(place).trusts(file, scripts);
    std::ranges::copy_if(given.rules, std::back_inserter(in_force.rules),
                         [&](const rule& one) { return !awaits_trust || one.permission != permission::allow; });
    std::ranges::copy(given.sandbox_hide, std::back_inserter(in_force.sandbox.hide));
    if (given.mode && in_force.mode_source.empty() && (!awaits_trust || given.mode == mode::plan)) {
        in_force.sandbox.mode = *given.mode;
        in_force.mode_source = file.name;
    }
    if (awaits_trust) {
        in_force.warnings.push_back(
            fmt::format("the {} in {} are ignored: it is new or has changed. Read it, then run whilst trust.",
                        names_of_grants(given, file), file.name));
        return {};
    }
    if (given.flaw_in_hooks) std::rethrow_exception(given.flaw_in_hooks);
    in_force.executors.insert(given.executors.begin(), given.executors.end());
    for (const auto& folder : given.added_folders) place.add_folder(folder);
    std::ranges::copy(given.sandbox_write, std::back_inserter(in_force.sandbox.write));
    for (mcp_server_options one : given.servers) {
        if (file.from_workspace) {
            one.check = [trust = trust_store(place), names = scripts(),
                         here = std::make_shared<working_folder>(place)] {
                return objection_to_scripts(trust, names, here->current().workspace);
            };
        }
        in_force.add_server(std::move(one));
    }
    std::vector<std::string> commands;
    for (const hook_setting& one : given.hooks) {
        options.hooks.push_back(hook_of(one, file, options));
        in_force.hooks.push_back(fmt::format("{}: {} ({})", to_string(one.event), one.command, file.name));
        commands.push_back(one.command);
    }
    return commands;
}

void name_settings_above(const configuration& settings, const std::filesystem::path& workspace,
                         policy_in_force& in_force) {
    std::error_code missing;
    const auto root = git::repository_around(workspace).value_or(git::repository{}).root;
    const auto above = root / ".claude/settings.json";
    const auto is_it = [&](const settings_file& file) { return equivalent(file.path, above, missing); };
    if (root.empty() || !exists(above, missing) || std::ranges::any_of(settings.files(), is_it)) return;
    in_force.warnings.push_back(fmt::format(
        "the guards in {} do not hold, since it is above the workspace. --settings reads it.", above.native()));
}

/// The model is told the rules, so that it need not find them out by trial.
std::string permissions_in_words(std::span<const rule> rules) {
    std::string words;
    for (const auto& [kind, heading] :
         {std::pair(permission::allow, "Allowed"), std::pair(permission::deny, "Denied")}) {
        std::string listed;
        for (const rule& one : rules) {
            if (one.permission == kind) listed += (listed.empty() ? "" : ", ") + one.text;
        }
        constexpr std::size_t longest_list = 1500;
        if (listed.size() > longest_list) listed = listed.substr(0, listed.rfind(", ", longest_list)) + " and more";
        if (!listed.empty())
            words += fmt::format("{}{} by the user's rules: {}", words.empty() ? "" : "\n", heading, listed);
    }
    return words;
}

}  // namespace

void policy_in_force::add_server(mcp_server_options server) {
    if (std::ranges::count(servers, server.name, &mcp_server_options::name) == 0) servers.push_back(std::move(server));
}

policy_in_force apply_policy_settings(agent_options& options, const configuration& settings, const invocation& asked) {
    constexpr const char* holds_settings = "built in: this file holds the user's own rules and hooks";
    storage& place = options.storage = options.storage.resolved();
    policy_in_force in_force{.rules = asked.rules};
    std::vector<std::string> hook_commands;
    if (const auto flag = asked.flags.find("--mode"); flag != asked.flags.end()) {
        in_force.sandbox.mode = mode_of_setting({.value = flag->second, .source = flag->first});
        in_force.mode_source = flag->first;
    }
    for (const auto& folder : asked.added_folders) place.add_folder(folder);
    for (const settings_file& file : settings.files()) {
        std::ranges::move(apply_file(file, options, in_force), std::back_inserter(hook_commands));
    }
    name_settings_above(settings, place.workspace, in_force);
    const auto told = [words = permissions_in_words(in_force.rules)](const agent_options&) { return words; };
    options.briefings.push_back(mode_briefing(asked.yes));
    options.briefings.push_back(make_briefing("permission rules", told));

    confinement_options& sandbox = in_force.sandbox;
    const auto guard = [&](auto... details) { guard_file(in_force.rules, options, details...); };
    for (const std::string& command : hook_commands) guard_scripts_of(command, in_force.rules, options);
    for (const settings_file& file : settings.files()) {
        if (!file.from_workspace) guard(file.path, permission::deny, holds_settings);
        sandbox.protect.push_back(absolute(file.path));
    }
    if (const auto users = user_settings_path(); !users.empty()) {
        guard(users, permission::deny, holds_settings);
        for (const effect against : {effect::reads, effect::writes})
            guard(saved_provider_path(), permission::deny, "built in: this file holds a key", against);
        sandbox.hide.push_back(users.parent_path());
    }
    guard(place.state_home, permission::deny, "built in: trust and approvals are kept here");
    // A change to these files gains nothing without new trust, but could drop a guard.
    for (const char* name : workspace_settings_names)
        guard(place.workspace / name, permission::ask, "built in: this file holds rules and hooks");

    sandbox.home = folders_of_user().home;
    sandbox.confines_looks = !asked.yes;
    options.confinement = std::make_shared<confinement>(place, sandbox);
    options.policy = make_rule_policy(in_force.rules, options.tools, place.workspace, place.added_folders);
    options.audit = audit_log(place, options.secrets);
    return in_force;
}

}  // namespace whilst::cli
