#include "runtime/sandbox/protected_watch.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include <sys/stat.h>

namespace whilst {
namespace {

constexpr std::size_t most_watched_files = 512;

/// True for a folder.
bool note_protected_file(json::object& seen, const std::string& path) {
    struct stat facts {};
    if (::lstat(path.c_str(), &facts) < 0 || path.ends_with(".sample")) return false;
    if (S_ISDIR(facts.st_mode)) return true;
    // No program can set the time of the last change.
    seen[text::valid_utf8(path)] = fmt::format("{} {}.{}", facts.st_ino, facts.st_ctim.tv_sec, facts.st_ctim.tv_nsec);
    return false;
}

json::object look_at_protected_paths(const std::vector<std::string>& paths) {
    json::object seen;
    for (const std::string& path : paths) {
        if (!note_protected_file(seen, path)) continue;
        std::error_code failure;
        for (std::filesystem::recursive_directory_iterator entry(path, failure);
             !failure && entry != end(entry) && seen.size() < most_watched_files; entry.increment(failure)) {
            note_protected_file(seen, entry->path());
        }
    }
    return seen;
}

std::string describe_protected_change(const json::object& before, const json::object& now) {
    std::set<std::string> changed;
    for (const auto& [one, other] : {std::pair(&before, &now), std::pair(&now, &before)}) {
        for (const auto& file : *one) {
            const auto* same = other->if_contains(file.key());
            if (same == nullptr || *same != file.value()) changed.emplace(file.key());
        }
    }
    if (changed.empty()) return {};
    return fmt::format(
        "whilst a sandboxed command ran, there was a change to {:.1000}. git or whilst may run what that says "
        "outside the sandbox, so read it.",
        fmt::to_string(fmt::join(changed, ", ")));
}

}  // namespace

const json::object& protected_watch::start(std::vector<std::string> paths) {
    paths_ = std::move(paths);
    return seen_ = look_at_protected_paths(paths_);
}

void protected_watch::resume(std::vector<std::string> paths, json::object seen) {
    paths_ = std::move(paths);
    seen_ = std::move(seen);
}

std::string protected_watch::check(bool goes_on) {
    const json::object before = std::exchange(seen_, look_at_protected_paths(paths_));
    std::string line = describe_protected_change(before, seen_);
    if (!goes_on) resume({}, {});
    return line;
}

}  // namespace whilst
