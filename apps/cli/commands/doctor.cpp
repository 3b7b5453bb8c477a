#include "commands/doctor.hpp"

#include "config/assembly.hpp"
#include "config/governance.hpp"
#include "config/private_files.hpp"
#include "config/settings_keys.hpp"
#include "exit_status.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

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
    for (const std::string_view flag : plain_setting_flags()) {
        if (flag == "--base-url" || flag == "--model") continue;
        if (const auto given = settings.find({flag})) {
            lines.push_back(fmt::format("{} {} ({})", flag, given->value, given->source));
        }
    }
    return lines;
}

report_lines rule_lines(const governance& in_force, const agent_options& agent) {
    constexpr std::array verbs{"allow", "ask", "deny"};
    report_lines lines;
    for (const rule& one : in_force.rules) {
        lines.push_back(
            fmt::format("{} {} ({})", verbs.at(static_cast<std::size_t>(one.permission)), one.text, one.source));
    }
    for (const auto& folder : agent.storage.added_folders) lines.push_back("reach " + folder.native());
    return lines;
}

}  // namespace

int run_doctor_command(const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    agent_options agent = assemble_agent(settings, asked.workspace);
    const governance in_force = govern(agent, settings, asked);
    const auto problems = std::make_shared<notice_list>();
    problems->lines = in_force.warnings;
    agent.observer = problems;

    const tools::user_folders user = folders_of_user();
    tools::instructions_section(user)(agent);
    tools::skills_section(user)(agent);
    report_lines instructions;
    for (const auto& file : tools::instruction_files(agent.storage, user)) instructions.push_back(file);
    report_lines skills;
    for (const auto& one : tools::find_skills(agent.storage, user, [](std::string_view) {})) {
        skills.push_back(fmt::format("{} ({})", one.name, one.folder.native()));
    }

    const auto section = [&](std::string_view title, const report_lines& lines) {
        std::cout << title << (lines.empty() ? ": none\n" : ":\n");
        for (const std::string& line : lines) {
            const std::string shown = text::printable(text::mask(line, agent.secrets));
            std::cout << "  " << boost::replace_all_copy(shown, "\n", "\n    ") << '\n';
        }
    };
    section("Workspace", {agent.storage.workspace, "state in " + agent.storage.state_folder().native()});
    section("Model", model_lines(settings, agent));
    section("Settings", settings_lines(settings));
    section("Instructions", instructions);
    section("Skills", skills);
    section("Rules", rule_lines(in_force, agent));
    section("Hooks", in_force.hooks);
    section("Problems", problems->lines);
    return exit_status::done;
}

}  // namespace whilst::cli
