#include "files/ignore_rules.hpp"

#include "files/location.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include <algorithm>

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

std::string folded(std::string_view text) {
    return boost::to_lower_copy(std::string(text), std::locale::classic());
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
    const std::string pattern = ignores_case_ ? folded(line) : std::string(line);
    rules_.push_back({glob_pattern(pattern, glob_pattern::braces::literal), anchored, folders_only, negated});
}

std::optional<bool> ignore_rules::ignores(std::string_view path, bool is_folder) const {
    const std::string lower = ignores_case_ ? folded(path) : "";
    if (ignores_case_) path = lower;
    const auto name = last_component(path);
    const auto decisive = std::find_if(rules_.rbegin(), rules_.rend(), [&](const rule& each) {
        return (is_folder || !each.folders_only) && each.pattern.matches(each.anchored ? path : name);
    });
    return decisive == rules_.rend() ? std::nullopt : std::optional(!decisive->negated);
}

}  // namespace whilst::tools::files
