#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/settings/trust_store.hpp"
#include "store/base/json_fields.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <iostream>

namespace whilst::cli {
namespace {

// Behind a margin, so that a line of the file's cannot pass for one of ours.
std::string trust_entry(std::string_view label, std::string_view given) {
    return fmt::format("  {}: {}\n", label, boost::replace_all_copy(text::printable(given), "\n", "\n    | "));
}

std::string describe_grants(const settings_file& file, const file_policy& given, const agent_options& options) {
    if (given.flaw_in_hooks) std::rethrow_exception(given.flaw_in_hooks);
    make_rule_policy(given.rules, options.tools, options.storage.workspace, given.added_folders);
    std::string grants;
    for (const rule& one : given.rules) {
        if (one.permission == permission::allow) grants += trust_entry("allow", one.text);
    }
    for (const auto& folder : given.added_folders) grants += trust_entry("reach", folder.native());
    if (given.mode) grants += trust_entry("mode", to_string(*given.mode));
    for (const auto& folder : given.sandbox_write) grants += trust_entry("let the sandbox write", folder.native());
    for (const auto& [name, one] : given.executors) grants += trust_entry("the executor " + name, one.command);
    // A server is shown as it is written, which names the variables that it would be given and shows none of their
    // values.
    const json::value root = file.root;
    for (const auto& one : given.servers) {
        grants += trust_entry(
            "the MCP server " + text::printable(one.name),
            one.problem.empty() ? json::serialize(field(field(root, "mcpServers"), one.name)) : one.problem);
    }
    for (const auto& one : given.hooks) {
        const auto tools = one.tools.empty() || one.tools.size() >= options.tools.size()
                               ? ""
                               : fmt::format(" of {}", fmt::join(one.tools, ", "));
        grants += trust_entry(fmt::format("run on {}{}", to_string(one.event), tools), one.command);
    }
    return grants.empty() ? "  no allow rules and no hooks\n" : grants;
}

}  // namespace

int run_trust_command(const invocation& asked) {
    const auto settings = configuration::load({}, asked.workspace);
    std::vector<settings_file> files;
    std::ranges::copy_if(settings.files(), std::back_inserter(files), &settings_file::from_workspace);
    if (files.empty())
        throw usage_error("the workspace has no whilst.json, .mcp.json or .claude/settings.json to trust");
    auto options = assemble_agent(settings, asked.workspace);
    options.storage = options.storage.resolved();
    std::set<std::string> scripts;
    std::string report;
    for (const settings_file& file : files) {
        const file_policy given = policy_of(file, options);
        report += text::printable(file.name) + " is trusted until it changes. It has:\n" +
                  describe_grants(file, given, options);
        for (const std::string& guard : given.unhonoured) report += trust_entry("not honoured", guard);
        scripts.merge(given.scripts(options.storage.workspace));
    }
    if (!scripts.empty()) report += "So are the scripts that these hooks run:\n";
    for (const std::string& name : scripts) report += trust_entry("script", name);
    trust_store(options.storage).replace(files, scripts);
    std::cout << report;
    return exit_status::done;
}

}  // namespace whilst::cli
