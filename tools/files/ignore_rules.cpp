#include "files/ignore_rules.hpp"

#include "files/location.hpp"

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

}  // namespace

void ignore_rules::add(std::string_view folder, std::string_view line) {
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
    rules_.push_back({glob_pattern(line, glob_pattern::braces::literal), folder.empty() ? 0 : folder.size() + 1,
                      anchored, folders_only, negated});
}

bool ignore_rules::ignores(std::string_view path, bool is_folder) const {
    const auto name = last_component(path);
    const auto decisive = std::find_if(rules_.rbegin(), rules_.rend(), [&](const rule& each) {
        return (is_folder || !each.folders_only) &&
               each.pattern.matches(each.anchored ? path.substr(each.prefix) : name);
    });
    return decisive != rules_.rend() && !decisive->negated;
}

void ignore_rules::truncate(std::size_t count) {
    while (rules_.size() > count) rules_.pop_back();
}

}  // namespace whilst::tools::files
