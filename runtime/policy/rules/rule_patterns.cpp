#include "runtime/policy/rules/rule_patterns.hpp"

#include "store/base/paths.hpp"

#include <whilst/claude_code.hpp>
#include <whilst/error.hpp>
#include <whilst/rules.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst {
namespace {

std::string_view before_wildcard(std::string_view pattern) {
    return pattern.substr(0, pattern.find('*'));
}

/// A pattern's fixed start, absolute and with its links followed, and the rest. A guard follows a dangling link too, as
/// a write would, if that leads to where a tool can write.
std::pair<std::filesystem::path, std::string_view> with_links_followed(std::string_view pattern,
                                                                       const reachable_folders& reach, bool is_guard) {
    const auto special = pattern.find_first_of("*?[{\\");
    const auto fixed = special == std::string_view::npos ? pattern.size() : pattern.rfind('/', special) + 1;
    const std::string start = with_home(pattern.substr(0, fixed));
    const auto reached = is_guard ? follow_links(reach.workspace, start) : std::nullopt;
    const bool is_in_reach = reached && (lies_in_as_written(reached->native(), reach.workspace.native()) ||
                                         lies_in_any(reached->native(), reach.added));
    return {is_in_reach ? *reached : without_links(reach.workspace / start), pattern.substr(fixed)};
}

bool matches_among(std::span<const glob_pattern> patterns, std::string_view path) {
    return std::ranges::any_of(patterns, [&](const glob_pattern& one) { return one.matches(path); });
}

}  // namespace

bool matches_wildcards(std::string_view pattern, std::string_view text) {
    const auto head = before_wildcard(pattern);
    if (head.size() == pattern.size()) return text == pattern;
    if (!text.starts_with(head)) return false;
    text.remove_prefix(head.size());
    pattern.remove_prefix(head.size() + 1);
    for (auto piece = before_wildcard(pattern); piece.size() < pattern.size(); piece = before_wildcard(pattern)) {
        const auto found = text.find(piece);
        if (found == std::string_view::npos) return false;
        text.remove_prefix(found + piece.size());
        pattern.remove_prefix(piece.size() + 1);
    }
    return text.ends_with(pattern);
}

command_pattern::command_pattern(std::string_view pattern) {
    const bool is_prefix = pattern.ends_with(":*");
    if (is_prefix) pattern.remove_suffix(2);
    // Behind another word, the program's name may hold a wildcard.
    const auto read = shell_syntax::read_script(fmt::format(": {}", pattern));
    const auto words = std::span(read.commands.front().words).subspan(1);
    if (!read.is_plain || read.commands.size() > 1 || words.empty() || shell_syntax::is_assignment(words[0].text)) {
        throw error(errc::invalid_configuration,
                    "a pattern is one command, with its quotes closed and no operator, redirection, substitution or "
                    "NAME=value; give each part of a compound command a rule of its own");
    }
    const std::string any_arguments("\0*", 2);
    const std::string line = shell_syntax::line_of(words).text;
    alternatives_.push_back(line);
    if (line.ends_with(any_arguments)) alternatives_.push_back(line.substr(0, line.size() - 2));
    if (is_prefix) alternatives_.push_back(line + any_arguments);
    // As in `npm run test:*`, where the colon may be part of a name.
    if (is_prefix && words.size() > 1) alternatives_.push_back(line + ":*");
}

bool command_pattern::allows(const shell_syntax::command& one, const shell_syntax::command_line& line) const {
    if (!matches(line)) return false;
    const std::string& program = one.words.front().text;
    // A wildcard must not stand for code, nor lead out of the folder that a pattern names.
    if (shell_syntax::evaluates_arguments(one)) return std::ranges::count(alternatives_, line.text) > 0;
    const auto climbs = program.rfind("../");
    return climbs == std::string::npos || climbs < before_wildcard(alternatives_.front()).size();
}

bool command_pattern::matches(const shell_syntax::command_line& line) const {
    return std::ranges::any_of(alternatives_, [&](const auto& one) { return matches_wildcards(one, line.text); });
}

bool command_pattern::may_match(const shell_syntax::command_line& line) const {
    const auto is_loose_match = [&](const auto& one) { return matches_loosely(one, line.text, line.known); };
    if (std::ranges::any_of(alternatives_, is_loose_match)) return true;
    // Whoever denies `git push` has not meant to let `git push origin` through.
    const std::string& whole = alternatives_.front();
    const bool has_subcommand = whole.find('\0') != std::string::npos && whole.find('*') == std::string::npos;
    if (has_subcommand && is_loose_match(whole + std::string("\0*", 2))) return true;
    if (line.known == shell_syntax::all_of_it) return false;
    const auto known = std::string_view(line.text).substr(0, line.known);
    return std::ranges::any_of(alternatives_, [&](const std::string& one) {
        const auto head = before_wildcard(one);
        return head.starts_with(known) || (head.size() < one.size() && known.starts_with(head));
    });
}

path_pattern::path_pattern(std::string_view pattern, const reachable_folders& reach, bool is_guard) {
    const auto add = [is_guard](std::vector<glob_pattern>& patterns, const std::string& one) {
        patterns.emplace_back(one);
        if (is_guard) patterns.emplace_back(one + "/**");
    };
    const std::string whole = fmt::format("{}{}", pattern, pattern.ends_with('/') || pattern == "." ? "/**" : "");
    const bool is_indirect =
        whole.starts_with('/') || whole.starts_with("~/") || ('/' + whole + '/').find("/../") != std::string::npos;
    const auto [start, rest] = with_links_followed(whole, reach, is_guard);
    const auto from = [&, &start = start, &rest = rest](const std::filesystem::path& root) {
        return fmt::format("./{}/{}", literal_path_pattern(start.lexically_relative(root).native()), rest);
    };
    const bool is_in_workspace = lies_in(start, reach.workspace);
    const auto overlaps = [&start = start](const auto& folder) {
        return lies_in(start, folder) || lies_in(folder, start);
    };
    if (is_indirect && !is_in_workspace) {
        if (overlaps(reach.workspace)) workspace_ = reach.workspace.native().substr(1) + '/';
        is_in_reach_ = !workspace_.empty() || std::ranges::any_of(reach.added, overlaps);
    }
    if (!is_indirect) add(alternatives_, whole);
    if (is_indirect || is_guard)
        add(is_in_workspace ? alternatives_ : outside_, from(is_in_workspace ? reach.workspace : "/"));
    const bool holds_anywhere = pattern.find('/') >= pattern.size() - 1 || pattern.starts_with("**/");
    if (is_guard && holds_anywhere && pattern != ".") {
        add(alternatives_, "**/" + whole);
        add(outside_, "**/" + whole);
    }
}

bool path_pattern::matches(std::string_view path) const {
    if (path.starts_with('/')) return matches_among(outside_, path.substr(1));
    return matches_among(alternatives_, path) ||
           (!workspace_.empty() && matches_among(outside_, workspace_ + std::string(path)));
}

std::string literal_path_pattern(std::string_view path) {
    std::string pattern;
    for (const char byte : path) {
        if (std::string_view("*?[{\\").find(byte) != std::string_view::npos) pattern += '\\';
        pattern += byte;
    }
    return pattern;
}

const tool& tool_named(std::string_view name, std::span<const tool> tools) {
    std::string names;
    for (const tool& one : tools) {
        if (one.spec.name == name) return one;
        names += (names.empty() ? "" : ", ") + one.spec.name;
    }
    if (const auto ours = claude_code::tools_for(name); !ours.empty()) {
        throw error(errc::invalid_configuration,
                    fmt::format("{} is Claude Code's name, and belongs in .claude/settings.json; here it is {}", name,
                                ours.front()));
    }
    throw error(errc::invalid_configuration, fmt::format("there is no tool \"{}\"; the tools are {}", name, names));
}

}  // namespace whilst
