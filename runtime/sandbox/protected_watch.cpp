#include "runtime/sandbox/protected_watch.hpp"

#include "store/base/paths.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include <sys/stat.h>

namespace whilst {
namespace {

constexpr std::size_t most_watched_files = 512;

/// True for a folder.
bool note_protected_file(json::object& seen, const std::string& path, const std::filesystem::path& top) {
    struct stat facts {};
    if (::lstat(path.c_str(), &facts) < 0 || path.ends_with(".sample")) return false;
    if (S_ISDIR(facts.st_mode)) return true;
    // No program can set the time of the last change.
    seen[text::valid_utf8(relative_if_inside(path, top).native())] =
        fmt::format("{} {}.{}", facts.st_ino, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
    return false;
}

std::string describe_protected_change(const json::object& before, const json::object& now,
                                      const std::filesystem::path& top) {
    std::set<std::string> changed;
    for (const auto& [one, other] : {std::pair(&before, &now), std::pair(&now, &before)}) {
        for (const auto& file : *one) {
            const auto* same = other->if_contains(file.key());
            if (same == nullptr || *same != file.value()) changed.emplace(top / std::string_view(file.key()));
        }
    }
    if (changed.empty()) return {};
    return fmt::format(
        "since a sandboxed command began, there was a change to {:.1000}. git or whilst may run what that says "
        "outside the sandbox, so read it.",
        fmt::to_string(fmt::join(changed, ", ")));
}

}  // namespace

json::object protected_watch::look() const {
    json::object seen;
    const std::filesystem::path& top = workspace_->current().workspace;
    for (const std::string& kept : paths_) {
        if (!note_protected_file(seen, top / kept, top)) continue;
        std::error_code failure;
        for (std::filesystem::recursive_directory_iterator entry(top / kept, failure);
             !failure && entry != end(entry) && seen.size() < most_watched_files; entry.increment(failure)) {
            note_protected_file(seen, entry->path(), top);
        }
    }
    return seen;
}

const json::object& protected_watch::start(const std::vector<std::string>& paths) {
    resume(paths, {});
    return seen_ = look();
}

void protected_watch::resume(const std::vector<std::string>& paths, const json::object& seen) {
    const std::filesystem::path& top = workspace_->current().workspace;
    paths_.clear();
    seen_.clear();
    for (const std::string& path : paths) paths_.push_back(relative_if_inside(path, top));
    // A stored path may be absolute.
    for (const auto& [path, facts] : seen)
        seen_[relative_if_inside(top / std::string_view(path), top).native()] = facts;
}

std::string protected_watch::check(bool goes_on) {
    const json::object before = std::exchange(seen_, look());
    std::string line = describe_protected_change(before, seen_, workspace_->current().workspace);
    if (!goes_on) paths_.clear();
    return line;
}

}  // namespace whilst
