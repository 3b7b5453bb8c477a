#include "apps/cli/commands/doctor.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/governance.hpp"
#include "apps/cli/exit_status.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/settings/mcp_settings.hpp"
#include "apps/cli/settings/private_files.hpp"
#include "apps/cli/settings/sandbox_settings.hpp"
#include "apps/cli/settings/settings_keys.hpp"
#include "runtime/policy/approvals.hpp"
#include "runtime/sandbox/sandbox.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/asio/io_context.hpp>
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
    for (const setting_flag& known : setting_flags) {
        const std::string_view flag = known.name;
        if (flag == "--base-url" || flag == "--model" || flag == "--mode") continue;
        if (const auto given = settings.find({flag})) {
            lines.push_back(fmt::format("{} {} ({})", flag, given->value, given->source));
        }
    }
    return lines;
}

/// Runs a confined command, and gives whether it had mounts of its own.
awaitable<bool> try_sandbox(processes helpers, const agent_options& agent) {
    sandbox_rules rules = *agent.confinement->rules_for(confined::to_look);
    rules.read_only.push_back(rules.temporary_folder);
    helper_spec spec{.script = R"([ -w "$TMPDIR" ])"};
    spec.sandbox = std::make_shared<const sandbox_rules>(std::move(rules));
    const helper_result ran = co_await helpers.async_run(std::move(spec));
    co_return ran.status == job_status::failed;
}

report_lines sandbox_lines(const governance& in_force, const agent_options& agent) {
    confinement& sandbox = *agent.confinement;
    report_lines lines{fmt::format("mode {} ({}): {}", to_string(sandbox.mode()),
                                   in_force.mode_source.empty() ? "the default" : in_force.mode_source,
                                   meaning_of(sandbox.mode()))};
    if (const auto remembered = remembered_mode(agent.storage); remembered && in_force.mode_source.empty()) {
        lines.push_back(fmt::format("in the terminal and in editors: {}, as was chosen there", to_string(*remembered)));
    }
    asio::io_context context(1);
    const processes commands(context.get_executor(), agent.storage);
    bool has_mounts = false;
    const auto note_outcome = [&](const std::exception_ptr& failure, bool outcome) {
        has_mounts = outcome;
        commands.async_close([](const std::exception_ptr&) {});
        try {
            if (failure) std::rethrow_exception(failure);
        } catch (const std::exception& cause) {
            sandbox.sandbox().give_up(cause.what());
        }
    };
    if (sandbox.obstacle().empty()) asio::co_spawn(context, try_sandbox(commands, agent), note_outcome);
    context.run();
    if (!sandbox.obstacle().empty())
        return {lines.front(), "commands cannot be confined, so plan and auto ask: " + sandbox.obstacle()};
    constexpr int scoping_level = 6;
    lines.push_back(
        fmt::format("Landlock ABI {} and seccomp: writes, credentials, the network and Unix sockets are guarded",
                    sandbox.sandbox().landlock_level()));
    lines.emplace_back(sandbox.sandbox().landlock_level() >= scoping_level
                           ? "signals to other processes are stopped"
                           : "signals to your other processes are not stopped");
    lines.emplace_back(has_mounts ? "git's hooks and settings are read-only"
                                  : "there are no mounts, so a change to git's hooks or settings is only reported");
    for (const auto& path : in_force.sandbox.write) lines.push_back("write " + path.native());
    for (const auto& path : in_force.sandbox.hide) lines.push_back("hide " + path.native());
    return lines;
}

report_lines rule_lines(const governance& in_force, const agent_options& agent) {
    constexpr std::array verbs{"allow", "ask", "deny"};
    report_lines lines;
    for (const rule& one : in_force.rules) {
        lines.push_back(
            fmt::format("{} {} ({})", verbs.at(static_cast<std::size_t>(one.permission)), one.text, one.source));
    }
    for (const std::string& saved : saved_approvals(agent.storage)) {
        if (saved.ends_with(')') || std::ranges::count(saved, ':') == 1)
            lines.push_back(fmt::format("allow {} (saved at a question)", saved));
    }
    for (const auto& folder : agent.storage.added_folders) lines.push_back("reach " + folder.native());
    return lines;
}

awaitable<int> try_servers(host& program, const configuration& settings, const governance& in_force,
                           const agent_options& agent, report_lines& lines) {
    const auto client = make_mcp_client(program.executor(), in_force.servers, settings, agent, {});
    if (!client) co_return 0;
    co_await first_of(client->start(), program.until_signalled());
    lines = client->describe();
    co_await client->close();
    co_return 0;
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
    section("Sandbox", sandbox_lines(in_force, agent));
    section("Rules", rule_lines(in_force, agent));
    section("Hooks", in_force.hooks);
    report_lines servers;
    std::cout.flush();
    host program;
    program.run(try_servers(program, settings, in_force, agent, servers));
    section("MCP servers", servers);
    section("Problems", problems->lines);
    return exit_status::done;
}

}  // namespace whilst::cli
