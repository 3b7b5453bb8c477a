#include <whilst/tools/checkpoints.hpp>

#include <fmt/format.h>

#include <set>

namespace whilst::tools {
namespace {

using path_group = std::span<const std::string>;

/// Up to the last slash that all of a group's paths have in common.
std::string_view common_folder(path_group paths) {
    const std::string_view same(paths.front().begin(), std::ranges::mismatch(paths.front(), paths.back()).in1);
    return same.substr(0, same.rfind('/') + 1);
}

/// One group for each name in the folder that is `depth` bytes long.
std::vector<path_group> split_below(path_group paths, std::size_t depth) {
    std::vector<path_group> groups;
    while (!paths.empty()) {
        const std::size_t slash = paths.front().find('/', depth);
        const std::string_view folder = std::string_view(paths.front()).substr(0, slash + 1);
        const auto is_outside = [&](const std::string& path) { return folder.empty() || !path.starts_with(folder); };
        const auto size =
            static_cast<std::size_t>(std::find_if(paths.begin() + 1, paths.end(), is_outside) - paths.begin());
        groups.push_back(paths.first(size));
        paths = paths.subspan(size);
    }
    return groups;
}

}  // namespace

std::vector<std::string> summarise_paths(std::span<const std::string> paths, std::size_t most) {
    std::vector<path_group> groups = split_below(paths, 0);
    // The smallest folders are opened first, for as long as there is room.
    for (std::set<const std::string*> closed;;) {
        const auto cost = [&](path_group one) {
            return one.size() == 1 || closed.contains(one.data()) ? paths.size() + 1 : one.size();
        };
        const auto smallest = std::ranges::min_element(groups, {}, cost);
        if (smallest == groups.end() || cost(*smallest) > paths.size()) break;
        const auto parts = split_below(*smallest, common_folder(*smallest).size());
        const auto is_small = [most](path_group one) { return one.size() <= most; };
        const bool shows_more = is_small(*smallest) || groups.size() == 1;
        if (shows_more && groups.size() + parts.size() - 1 <= most) {
            groups.insert(groups.erase(smallest), parts.begin(), parts.end());
        } else {
            closed.insert(smallest->data());
        }
    }
    std::vector<std::string> lines;
    std::size_t shown = 0;
    for (const path_group one : groups) {
        if (lines.size() + 1 == most && groups.size() > most) break;
        lines.push_back(one.size() == 1 ? one.front() : fmt::format("{} files in {}", one.size(), common_folder(one)));
        shown += one.size();
    }
    if (shown < paths.size()) lines.push_back(fmt::format("and {} more", paths.size() - shown));
    return lines;
}

}  // namespace whilst::tools
