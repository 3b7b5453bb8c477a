#include "runtime/policy/claude_code/tool_names.hpp"
#include "runtime/policy/rules/rule_patterns.hpp"
#include "runtime/policy/rules/tool_matching.hpp"
#include "store/base/strings.hpp"

#include <whilst/claude_code.hpp>
#include <whilst/error.hpp>

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

namespace whilst::claude_code {
namespace {

std::vector<std::string> tools_of_rule(const std::string& name, bool is_guard, std::span<const tool> tools) {
    // Claude Code's rules for Edit cover every tool that writes.
    if (name == "Edit" || name == "MultiEdit") return {"write_file", "edit_file"};
    // A guard on the shell reaches typed input by itself, and an allow rule for commands does not allow typing.
    if (name == "Bash") return {"shell"};
    auto names = tools_for(name);
    if (!names.empty() || !is_guard || name.find('*') == std::string::npos) return names;
    for (const tool& one : tools) {
        if (matches_wildcards(name, their_name(one.spec.name))) names.push_back(one.spec.name);
    }
    return names;
}

std::string path_of_rule(const std::string& pattern, const std::filesystem::path& project, bool is_guard) {
    if (pattern.starts_with("//")) return pattern.substr(1);
    if (pattern.starts_with('/')) return literal_path_pattern(project.native()) + pattern;
    // As in .gitignore, a bare name holds at any depth. In a guard, so does a folder's.
    static const RE2 one_folder(R"([^/~.][^/]*/\*\*)");
    const bool is_anywhere =
        pattern.find('/') == std::string::npos || (is_guard && RE2::FullMatch(pattern, one_folder));
    return is_anywhere && !pattern.starts_with("**") ? "**/" + pattern : pattern;
}

}  // namespace

std::vector<rule> translate_rule(const rule& given, const std::filesystem::path& project, std::span<const tool> tools) {
    static const RE2 form(R"((?s)\s*([^\s(]+)\s*(?:\((.*)\))?\s*)");
    static const RE2 by_argument(R"((?:run_in_background|timeout|description|dangerouslyDisableSandbox|model):.*)");
    std::string name;
    std::string pattern;
    if (!RE2::FullMatch(given.text, form, &name, &pattern))
        throw error(errc::invalid_configuration, "it is not a rule");
    pattern = text::strip(pattern);
    if (RE2::FullMatch(pattern, by_argument))
        throw error(errc::invalid_configuration, "rules cannot match an argument");

    if (name.starts_with(late_tool_prefix) && pattern.empty()) return {{given.permission, name, given.source, true}};
    const bool is_guard = given.permission != permission::allow;
    std::vector<rule> rules;
    for (const std::string& ours : tools_of_rule(name, is_guard, tools)) {
        const auto found = std::ranges::find(tools, ours, [](const tool& one) { return one.spec.name; });
        if (found == tools.end()) continue;
        const bool takes_path = found->effect == effect::reads || found->effect == effect::writes;
        const std::string subject = pattern.empty() || pattern == "*" ? ""
                                    : takes_path                      ? path_of_rule(pattern, project, is_guard)
                                                                      : pattern;
        const std::string inside = subject.empty() ? "" : fmt::format("({})", subject);
        rules.push_back({given.permission, ours + inside, given.source, true});
        // What may not be read may not be replaced either.
        if (ours == "read_file" && given.permission == permission::deny && !subject.empty()) {
            rules.push_back({given.permission, "write_file" + inside, given.source, true});
        }
    }
    if (is_guard && name == "*")
        rules.push_back({given.permission, std::string(late_tool_prefix) + '*', given.source, true});
    if (rules.empty()) throw error(errc::invalid_configuration, "whilst has no such tool");
    return rules;
}

}  // namespace whilst::claude_code
