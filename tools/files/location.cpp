#include "tools/files/location.hpp"

#include "store/records/job_store.hpp"

#include <whilst/error.hpp>

#include <climits>
#include <fmt/format.h>

namespace whilst::tools::files {

location location::operator/(std::string_view child) const {
    return {absolute / child, relative.empty() ? std::string(child) : fmt::format("{}/{}", relative, child), is_log};
}

location locate(const storage& place, std::string_view path) {
    const auto& workspace = place.workspace;
    if (path.find('\0') != std::string_view::npos) throw error(errc::invalid_arguments, "the path has a NUL character");
    if (path.size() >= PATH_MAX) throw error(errc::invalid_arguments, "the path is too long");

    // Whoever writes `~/` means the home folder, and would not want a folder named `~`.
    const auto reached = follow_links(workspace, with_home(path));
    if (!reached) throw error(errc::invalid_arguments, fmt::format("{} leads into a loop of links", path));
    const std::filesystem::path& absolute = *reached;
    const auto is_in = [&](const std::filesystem::path& folder) {
        return lies_in_as_written(absolute.native(), folder.native());
    };
    if (is_in(place.jobs().logs_folder())) return {absolute, absolute, true};
    const bool is_workspace_in_state = workspace != place.state_home && lies_in(workspace, place.state_home);
    if (is_in(place.state_home) && !is_workspace_in_state) {
        throw error(errc::path_escape,
                    fmt::format("{} is part of whilst's own state, of which only logs can be read", path));
    }
    if (is_in(workspace)) return {absolute, std::string(path_below(absolute.native(), workspace.native()))};
    if (lies_in_any(absolute.native(), place.added_folders)) return {absolute, absolute};
    if (lies_in_any(absolute.native(), place.read_only_folders)) return {absolute, absolute, false, true};
    std::error_code missing;
    const std::string inside = std::filesystem::path(path).relative_path();
    const bool may_mean_inside =
        path.starts_with('/') && !inside.empty() && !has_component(inside, "..") && exists(workspace / inside, missing);
    throw error(errc::path_escape, fmt::format("{} leads outside the workspace, {}{}", path, workspace.native(),
                                               may_mean_inside ? ". Did you mean " + inside + "?" : ""));
}

location locate_for_writing(const storage& place, std::string_view path) {
    auto where = locate(place, path);
    if (where.is_log)
        throw error(errc::path_escape, fmt::format("{} is among the logs, which only whilst writes", path));
    if (where.is_read_only)
        throw error(errc::path_escape, fmt::format("{} is outside the workspace, and can only be read", path));
    if (where.relative.empty() || path.ends_with('/')) {
        throw error(errc::invalid_arguments, where.name() + "/ names a folder, not a file");
    }
    return where;
}

std::filesystem::path root_of(const storage& place, const location& inside) {
    if (inside.is_log) return place.jobs().logs_folder();
    for (const auto* folders : {&place.added_folders, &place.read_only_folders}) {
        for (const auto& folder : *folders) {
            if (lies_in(inside.relative, folder)) return folder;
        }
    }
    return place.workspace;
}

}  // namespace whilst::tools::files
