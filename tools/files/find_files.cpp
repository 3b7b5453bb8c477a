#include "tools/files/definitions.hpp"
#include "tools/files/listing.hpp"
#include "tools/files/near_miss.hpp"
#include "tools/files/walker.hpp"

namespace whilst::tools::files {
namespace {

constexpr std::size_t most_paths = 1000;

/// A pattern, parted after its leading plain folders so that those are resolved and confined like any path.
struct rooted_pattern {
    location root;
    std::string_view rest_as_written;
    glob_pattern rest;

    bool wants(std::string_view path, bool is_folder) const {
        if (!lies_in_as_written(path, root.relative)) return is_folder && lies_in_as_written(root.relative, path);
        const auto inner = path_below(path, root.relative);
        return is_folder ? rest.may_match_inside(inner) : rest.matches(inner);
    }
};

rooted_pattern root_pattern(const storage& place, const location& start, std::string_view pattern) {
    // A name that exists as it is written, such as `[id]`, is no pattern.
    std::size_t split = 0;
    for (std::size_t end = 0; (end = pattern.find('/', split)) != std::string_view::npos; split = end + 1) {
        const bool is_special = pattern.substr(split, end - split).find_first_of("*?[{\\") != std::string_view::npos;
        std::error_code missing;
        if (is_special && !is_directory(start.absolute / pattern.substr(0, end), missing)) break;
    }
    auto root = locate(place, (std::filesystem::path(start.relative) / pattern.substr(0, split)).native());
    const auto rest = pattern.substr(split);
    if (has_component(rest, ".."))
        throw error(errc::invalid_arguments, "`..` can only be among a pattern's leading folders");
    return {std::move(root), rest, glob_pattern(pattern.ends_with('/') ? std::string(rest) + "*" : std::string(rest))};
}

/// The file that the pattern names as it is written, even an ignored one.
std::optional<std::string> named_file(const tool_context& context, const location& where) {
    std::error_code missing;
    if (!is_regular_file(where.absolute, missing)) return std::nullopt;
    listing found(1);
    if (!context.may_read(where.relative) || !context.may_read(locate(context.storage(), where.relative).relative)) {
        return withheld_note(1);
    }
    found.add(where.relative);
    return found.str("");
}

awaitable<tool_result> run_glob(tool_context& context, const json::object& arguments) {
    auto start = locate_existing(context, string_argument(arguments, "path"));
    const auto pattern = root_pattern(context.storage(), start, string_argument(arguments, "pattern"));
    const location as_written = pattern.root / pattern.rest_as_written;
    if (auto named = named_file(context, as_written)) co_return tool_result{.content = std::move(*named)};
    if (!lies_in_as_written(pattern.root.relative, start.relative) || pattern.root.relative.starts_with('/')) {
        start = pattern.root.relative.starts_with('/') ? locate_existing(context, pattern.root.relative)
                                                       : locate(context.storage(), ".");
    }

    pacer pace;
    walker files(context, pace, std::move(start), std::bind_front(&rooted_pattern::wants, &pattern));
    listing found(most_paths);
    while (!found.is_cut()) {
        const auto file = co_await files.next();
        if (!file) break;
        found.add(file->path);
    }
    const std::string notes = files.skipped();
    if (!found.is_empty()) co_return tool_result{.content = found.str("") + notes};
    if (std::error_code missing; !pattern.rest_as_written.empty() && is_directory(as_written.absolute, missing)) {
        co_return tool_result{.content = fmt::format("{0} is a folder. Its files are {0}/**\n", as_written.name())};
    }
    co_return tool_result{.content = fmt::format("{} Only ** crosses folders.{}{}\n{}",
                                                 notes.empty() ? "No files match." : "No match can be shown.",
                                                 files.ignored(), similar_name_hint(context, as_written), notes)};
}

}  // namespace

tool glob_tool() {
    return {
        .spec = {"glob",
                 "List files matching a pattern such as src/**/*.{c,h}. Skips what git ignores, unless it is the path.",
                 object_schema(R"({"pattern":{"type":"string","minLength":1},"path":{"type":"string"}})", {"pattern"})},
        .effect = effect::reads,
        .run = run_glob,
        .subject = path_to_read,
        .display = tool_display::search,
        .overlap = overlap::reads};
}

}  // namespace whilst::tools::files
