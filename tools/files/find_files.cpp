#include "files/definitions.hpp"
#include "files/listing.hpp"
#include "files/walker.hpp"

namespace whilst::tools::files {
namespace {

constexpr std::size_t most_paths = 1000;

/// A pattern, parted after its leading plain folders so that those are resolved and confined like any path.
struct rooted_pattern {
    location root;
    glob_pattern rest;

    bool wants(std::string_view path, bool is_folder) const {
        if (!is_within(path, root.relative)) return is_folder && is_within(root.relative, path);
        const auto inner = below(path, root.relative);
        return is_folder ? rest.may_match_inside(inner) : rest.matches(inner);
    }
};

rooted_pattern root_pattern(const storage& place, const location& start, std::string_view pattern) {
    const auto& workspace = place.workspace;
    // The workspace's own name may have characters that are special in a pattern.
    const std::size_t plain = pattern.starts_with(workspace.native()) ? workspace.native().size() : 0;
    const std::size_t split = pattern.substr(0, pattern.find_first_of("*?[{\\", plain)).rfind('/') + 1;
    auto root = locate(place, (std::filesystem::path(start.relative) / pattern.substr(0, split)).native());
    const auto rest = pattern.substr(split);
    if (has_component(rest, ".."))
        throw error(errc::invalid_arguments, "`..` can only be among a pattern's leading folders");
    return {std::move(root), glob_pattern(pattern.ends_with('/') ? std::string(rest) + "*" : std::string(rest))};
}

awaitable<tool_result> run_glob(tool_context& context, const json::object& arguments) {
    auto start = locate(context.storage(), string_argument(arguments, "path"));
    const auto pattern = root_pattern(context.storage(), start, string_argument(arguments, "pattern"));
    if (!is_within(pattern.root.relative, start.relative))
        start = pattern.root.is_log ? pattern.root : locate(context.storage(), ".");

    pacer pace;
    walker files(context, pace, std::move(start), std::bind_front(&rooted_pattern::wants, &pattern));
    listing found(most_paths);
    while (!found.is_cut()) {
        const auto file = co_await files.next();
        if (!file) break;
        found.add(file->path);
    }
    co_return tool_result{.content = found.str("No files match. Only ** crosses folders; ignored files are skipped.") +
                                     files.skipped()};
}

}  // namespace

tool glob_tool() {
    return {
        .spec = {"glob", "List files matching a pattern such as src/**/*.{c,h}. Honours .gitignore.",
                 object_schema(R"({"pattern":{"type":"string","minLength":1},"path":{"type":"string"}})", {"pattern"})},
        .effect = effect::reads,
        .run = run_glob,
        .subject = path_to_read};
}

}  // namespace whilst::tools::files
