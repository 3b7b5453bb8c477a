#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/settings/mode_settings.hpp"
#include "apps/cli/settings/settings_keys.hpp"
#include "runtime/policy/approvals.hpp"
#include "runtime/sandbox/sandbox.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <iostream>

namespace whilst::cli {
namespace {

using report_lines = std::vector<std::string>;

struct notice_list : observer {
    void on_notice(std::string_view line) override { lines.emplace_back(line); }
    report_lines lines;
};

/// People put keys in a query.
std::string without_query(const std::string& url) {
    const auto query = url.find('?');
    return query == std::string::npos ? url : url.substr(0, query) + "?...";
}

report_lines model_lines(const configuration& settings, const agent_options& agent) {
    try {
        model_sources from;
        http_model_options model = choose_model(settings, &from);
        remember_windows(model, agent.storage.state_home);
        const bool is_learnt = agent.learns_window && model.known_window > 0;
        const char* window_source = is_learnt             ? "learnt"
                                    : agent.learns_window ? "assumed until the provider says"
                                                          : "set";
        return {fmt::format("name: {} ({})", model.model, from.model),
                fmt::format("address: {} ({})", without_query(model.base_url), from.address),
                fmt::format("format: {}", name_of(model.api)),
                model.api_key.empty() ? "key: none" : fmt::format("key: set ({})", from.key),
                fmt::format("window: {} tokens ({})", is_learnt ? model.known_window : agent.context_tokens,
                            window_source)};
    } catch (const error& failure) {
        return {failure.what()};
    }
}

report_lines settings_lines(const configuration& settings) {
    report_lines lines;
    for (const settings_file& file : settings.files()) {
        const auto headers = file.is_claude_codes() ? named_values() : headers_of(file);
        lines.push_back(
            fmt::format("file {}{}", file.name, file.is_claude_codes() ? ", in Claude Code's dialect" : ""));
        for (const auto& [name, value] : headers) lines.push_back(fmt::format("header {} ({})", name, file.name));
    }
    for (const setting_flag& known : setting_flags) {
        const std::string_view flag = known.name;
        if (flag == "--base-url" || flag == "--model" || flag == "--mode") continue;
        if (const auto given = settings.find({flag})) {
            lines.push_back(fmt::format("{} {} ({})", flag, given->value, given->source));
        }
    }
    return lines;
}

report_lines sandbox_lines(const policy_in_force& in_force, const agent_options& agent, const report_lines& in_effect) {
    confinement& sandbox = *agent.confinement;
    report_lines lines{fmt::format("mode {} ({}): {}", to_string(sandbox.mode()),
                                   in_force.mode_source.empty() ? "the default" : in_force.mode_source,
                                   meaning_of(sandbox.mode()))};
    if (const auto remembered = remembered_mode(agent.storage); remembered && in_force.mode_source.empty()) {
        lines.push_back(fmt::format("in the terminal and in editors: {}, as was chosen there", to_string(*remembered)));
    }
    if (!sandbox.obstacle().empty())
        return {lines.front(), "commands cannot be confined, so plan and auto ask: " + sandbox.obstacle()};
    lines.insert(lines.end(), in_effect.begin(), in_effect.end());
    for (const auto& path : in_force.sandbox.write) lines.push_back("write " + path.native());
    for (const auto& path : in_force.sandbox.hide) lines.push_back("hide " + path.native());
    return lines;
}

report_lines rule_lines(const policy_in_force& in_force, const agent_options& agent) {
    constexpr std::array verbs{"allow", "ask", "deny"};
    report_lines lines;
    for (const rule& one : in_force.rules) {
        lines.push_back(
            fmt::format("{} {} ({})", verbs.at(static_cast<std::size_t>(one.permission)), one.text, one.source));
    }
    for (const std::string& saved : saved_approvals(agent.storage)) {
        if (is_readable_grant(saved)) lines.push_back(fmt::format("allow {} (saved at a question)", saved));
    }
    for (const auto& folder : agent.storage.added_folders) lines.push_back("reach " + folder.native());
    return lines;
}

awaitable<int> examine(const workspace& home, assembled_agent& parts) {
    agent_options& agent = parts.options;
    const policy_in_force& in_force = parts.in_force;
    // The rules decide which files the instructions may bring in.
    agent.policy = home.options().policy;
    const auto problems = std::make_shared<notice_list>();
    problems->lines = in_force.warnings;
    agent.observer = problems;

    const tools::user_folders user = folders_of_user();
    tools::instructions_section(user)(agent);
    tools::skills_section(user)(agent);
    const auto instructions = tools::instruction_files(agent.storage, user);
    report_lines skills;
    for (const auto& one : skills_of(agent.storage))
        skills.push_back(fmt::format("{} ({})", one.name, one.folder.native()));

    const auto section = [&](std::string_view title, const report_lines& lines) {
        std::cout << title << (lines.empty() ? ": none\n" : ":\n");
        for (const std::string& line : lines) {
            const std::string shown = text::printable(text::mask(line, agent.secrets));
            std::cout << "  " << boost::replace_all_copy(shown, "\n", "\n    ") << '\n';
        }
    };
    section("Workspace", {agent.storage.workspace, "state in " + agent.storage.state_folder().native()});
    section("Model", model_lines(parts.settings, agent));
    section("Settings", settings_lines(parts.settings));
    section("Instructions", report_lines(instructions.begin(), instructions.end()));
    section("Skills", skills);
    const report_lines in_effect = co_await agent.confinement->sandbox().examine(home.jobs().processes());
    section("Sandbox", sandbox_lines(in_force, agent, in_effect));
    section("Rules", rule_lines(in_force, agent));
    section("Hooks", in_force.hooks);
    report_lines servers;
    std::cout.flush();
    if (const auto client = parts.connect_servers(home, {})) {
        co_await finally(finally(client->start(), [&] { servers = client->describe(); }), client->close());
    }
    section("MCP servers", servers);
    section("Problems", problems->lines);
    co_return exit_status::done;
}

}  // namespace

awaitable<int> run_doctor_command(host& program, const invocation& asked) {
    assembled_agent parts = assemble(asked);
    const workspace home = open_workspace(program, parts.options, problems_to_stderr(program));
    co_return co_await work_and_leave(program, home, examine(home, parts));
}

}  // namespace whilst::cli
