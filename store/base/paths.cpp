#include "store/base/paths.hpp"

#include "store/base/strings.hpp"

#include <cerrno>
#include <cstdlib>
#include <deque>

#include <unistd.h>

namespace whilst {
namespace {

/// Whether `path` is absolute, has no needless part, and passes no link as far as it exists.
bool is_resolved(const std::string& path) {
    if (!path.starts_with('/') || path.find('\0') != std::string::npos) return false;
    for (const char* needless : {"", ".", ".."}) {
        if (has_component(std::string_view(path).substr(1), needless)) return false;
    }
    for (std::size_t end = 0; end != std::string::npos;) {
        end = path.find('/', end + 1);
        char target = 0;
        if (::readlink(path.substr(0, end).c_str(), &target, 1) >= 0) return false;
        if (errno != EINVAL) return errno == ENOENT;
    }
    return true;
}

}  // namespace

bool lies_in(const std::filesystem::path& path, const std::filesystem::path& folder) {
    // A final slash makes `a` and `a/` the same.
    const std::string top = (folder / "").lexically_normal();
    return lies_in_as_written((path / "").lexically_normal().native(), top == "." ? "" : top);
}

bool lies_in_as_written(std::string_view path, std::string_view folder) {
    if (folder.empty()) return !path.starts_with('/') && path != ".." && !path.starts_with("../");
    if (!path.starts_with(folder)) return false;
    return path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/';
}

std::string_view path_below(std::string_view path, std::string_view folder) {
    const std::size_t slash = folder.empty() || folder.ends_with('/') ? 0 : 1;
    return path.substr(std::min(path.size(), folder.size() + slash));
}

std::filesystem::path relative_if_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
    return lies_in(path, folder) ? path.lexically_relative(folder) : path;
}

bool has_component(std::string_view path, std::string_view name) {
    return ('/' + std::string(path) + '/').find('/' + std::string(name) + '/') != std::string::npos;
}

std::string_view last_component(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

std::filesystem::path without_links(const std::filesystem::path& path) {
    // Nearly every path is resolved already, and `weakly_canonical` on each would take a twentieth of start-up.
    if (is_resolved(path.native())) return path;
    std::error_code unresolved;
    const auto real = weakly_canonical(path, unresolved);
    return unresolved ? path : real.has_filename() ? real : real.parent_path();
}

std::optional<std::filesystem::path> follow_links(std::filesystem::path start, const std::filesystem::path& path) {
    constexpr int most_links = 40;
    std::filesystem::path reached = std::move(start);
    std::deque<std::filesystem::path> ahead(path.begin(), path.end());
    for (int links = 0; !ahead.empty();) {
        const auto step = std::move(ahead.front());
        ahead.pop_front();
        if (step.empty() || step == ".") continue;
        if (step == "..") {
            reached = reached.parent_path();
            continue;
        }
        reached /= step;

        std::error_code not_a_link;
        const auto target = std::filesystem::read_symlink(reached, not_a_link);
        if (not_a_link) continue;
        if (++links > most_links) return std::nullopt;
        reached = reached.parent_path();
        ahead.insert(ahead.begin(), target.begin(), target.end());
    }
    return reached;
}

std::string with_home(std::string_view path) {
    return path.starts_with("~/") ? variable_or("HOME").append(path.substr(1)) : std::string(path);
}

std::string variable_or(const char* name, std::string otherwise) {
    const char* value = std::getenv(name);
    return value != nullptr && *value != '\0' ? value : std::move(otherwise);
}

bool is_on_path(std::string_view program) {
    const std::string folders = variable_or("PATH", "/bin:/usr/bin") + ':';
    for (std::string_view rest = folders; !rest.empty();) {
        if (::access((std::filesystem::path(text::take_field(rest, ':')) / program).c_str(), X_OK) == 0) return true;
    }
    return false;
}

std::filesystem::path path_in_variable(const char* name) {
    const std::string value = variable_or(name);
    return value.starts_with('/') ? value : "";
}

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder, std::size_t most) {
    std::vector<std::filesystem::path> found;
    std::error_code failure;
    for (std::filesystem::directory_iterator entry(folder, failure);
         !failure && entry != end(entry) && found.size() < most; entry.increment(failure)) {
        found.push_back(entry->path());
    }
    return found;
}

}  // namespace whilst
