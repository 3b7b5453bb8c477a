#include "runtime/git/repository.hpp"

#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

namespace whilst::git {
namespace {

using std::filesystem::path;

constexpr std::size_t largest_text = std::size_t{1} << 20U;

std::string start_of(const std::unique_ptr<store::file>& file) {
    if (!file) return {};
    return std::string(text::without_utf8_mark(file->read(0, std::min<std::uint64_t>(file->size(), largest_text))));
}

/// The path that a file holds after `prefix`, from the file's own folder. Empty if it holds none.
path path_in_file(const path& file, std::string_view prefix = {}) {
    const std::string content = read_start_if_able(file);
    if (content.empty() || !content.starts_with(prefix)) return {};
    return without_links(file.parent_path() / text::strip(std::string_view(content).substr(prefix.size())));
}

}  // namespace

std::optional<repository> repository_at(const path& folder) {
    std::error_code missing;
    path own = folder / ".git";
    if (is_regular_file(own, missing)) own = path_in_file(own, "gitdir:");
    if (!is_directory(own, missing)) return std::nullopt;
    const path shared = path_in_file(own / "commondir");
    return repository{folder, own, shared.empty() ? own : shared};
}

std::optional<repository> repository_around(path folder) {
    std::error_code missing;
    while (folder.has_relative_path() && !exists(folder / ".git", missing)) folder = folder.parent_path();
    return repository_at(folder);
}

std::optional<repository> verified_repository_around(const path& folder) {
    const auto found = repository_around(folder);
    std::error_code missing;
    if (!found || is_symlink(found->root / ".git", missing)) return std::nullopt;
    const path& own = found->own_folder;
    if (own.parent_path().filename() == "worktrees" && path_in_file(own / "gitdir") == found->root / ".git") {
        return repository{found->root, own, own.parent_path().parent_path()};
    }
    bool is_believed = own == found->root / ".git";
    for (path above = found->root; !is_believed && above.has_relative_path();) {
        above = above.parent_path();
        is_believed = lies_in(own, above / ".git/modules");
    }
    return is_believed ? std::optional(repository{found->root, own, own}) : std::nullopt;
}

std::string branch_of(const repository& found) {
    constexpr std::string_view prefix = "ref: refs/heads/";
    const std::string head = text::one_line(read_file(found.own_folder / "HEAD"));
    return head.starts_with(prefix) ? head.substr(prefix.size()) : "";
}

std::map<std::string, std::string> branches_of(const repository& found) {
    constexpr std::size_t most_branches = 10'000;
    std::map<std::string, std::string> commits;
    // The file is sorted, so its start has the branches.
    const std::string packed = read_start_if_able(found.shared_folder / "packed-refs");
    for (std::string_view rest = packed; !rest.empty();) {
        std::string_view name = text::take_field(rest, '\n');
        const std::string_view commit = text::take_field(name, ' ');
        if (name.starts_with("refs/heads/") || name == "refs/stash") commits[std::string(name)] = commit;
    }
    const auto add_loose = [&](const path& file) {
        const std::string commit = text::one_line(read_start_if_able(file));
        if (!commit.empty()) commits[file.lexically_relative(found.shared_folder)] = commit;
    };
    add_loose(found.shared_folder / "refs/stash");
    std::error_code failure;
    for (std::filesystem::recursive_directory_iterator entry(found.shared_folder / "refs/heads", failure);
         !failure && entry != end(entry) && commits.size() < most_branches; entry.increment(failure))
        add_loose(entry->path());
    return commits;
}

std::unique_ptr<store::file> open_file(const path& name) {
    std::error_code missing;
    if (!is_regular_file(name, missing)) return nullptr;
    return store::native_file_system()->open(canonical(name, missing), store::open_mode::read);
}

std::string read_file(const path& name) {
    const auto file = open_file(name);
    if (file && file->size() > largest_text) throw error(errc::file_error, name.native() + " is over 1 MiB");
    return start_of(file);
}

std::string read_start_if_able(const path& name) {
    try {
        return start_of(open_file(name));
    } catch (const error&) {
        return {};
    }
}

}  // namespace whilst::git
