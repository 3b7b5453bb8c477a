#include "tools/files/ignore_rules.hpp"

#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

namespace whilst::tools::files {
namespace {

std::string_view without_trailing_spaces(std::string_view line) {
    std::size_t end = 0;
    for (std::size_t at = 0; at < line.size(); ++at) {
        if (line[at] == ' ') continue;
        if (line[at] == '\\') ++at;
        end = at + 1;
    }
    return line.substr(0, end);
}

}  // namespace

void ignore_rules::add(std::string_view line) {
    line = without_trailing_spaces(line);
    if (line.starts_with('#')) return;
    const bool negated = line.starts_with('!');
    if (negated) line.remove_prefix(1);
    const bool folders_only = line.ends_with('/');
    if (folders_only) line.remove_suffix(1);
    const bool anchored = line.find('/') != std::string_view::npos;
    if (line.starts_with('/')) line.remove_prefix(1);
    // Git matches nothing with `./`, though a glob does.
    if (line.empty() || has_component(line, ".")) return;
    const std::string pattern = ignores_case_ ? text::lower_case(line) : std::string(line);
    constexpr const char* special = "*?[]\\";
    const std::string start = pattern.substr(0, pattern.find_first_of(special));
    std::string end = pattern.substr(pattern.find_last_of(special) + 1);
    // `**/` may stand for nothing.
    if (end.starts_with('/')) end.erase(0, 1);
    const bool is_by_end = end.size() >= start.size();
    index& chosen = is_by_end ? by_end_ : anchored ? by_start_of_path_ : by_start_of_name_;
    const std::string& literal = is_by_end ? end : start;
    rules_.push_back({glob_pattern(pattern, glob_pattern::braces::literal), anchored, folders_only, negated});
    chosen[literal.size()].emplace(literal, rules_.size() - 1);
}

std::optional<bool> ignore_rules::ignores(std::string_view path, bool is_folder) const {
    const std::string lower = ignores_case_ ? text::lower_case(path) : "";
    if (ignores_case_) path = lower;
    const auto name = last_component(path);
    std::optional<std::size_t> decisive;
    const auto consult = [&](const index& rules, std::string_view text, bool by_end) {
        for (const auto& [length, by_literal] : rules) {
            if (length > text.size()) return;
            const auto [first, last] = by_literal.equal_range(text.substr(by_end ? text.size() - length : 0, length));
            for (auto found = first; found != last; ++found) {
                const rule& each = rules_[found->second];
                if (found->second >= decisive.value_or(0) && (is_folder || !each.folders_only) &&
                    each.pattern.matches(each.anchored ? path : name))
                    decisive = found->second;
            }
        }
    };
    consult(by_start_of_name_, name, false);
    consult(by_start_of_path_, path, false);
    consult(by_end_, path, true);
    return decisive ? std::optional(!rules_[*decisive].negated) : std::nullopt;
}

}  // namespace whilst::tools::files
