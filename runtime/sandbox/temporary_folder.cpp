#include "runtime/sandbox/temporary_folder.hpp"

#include "runtime/linux/system.hpp"
#include "store/base/descriptor.hpp"
#include "store/base/ids.hpp"
#include "store/base/paths.hpp"

#include <whilst/error.hpp>
#include <whilst/workspace.hpp>

#include <fmt/format.h>

#include <fcntl.h>
#include <sys/stat.h>

namespace whilst {
namespace {

constexpr int deepest_temporary_folder = 128;

std::filesystem::path temporary_folder_of(const storage& place) {
    return without_links("/tmp") /
           fmt::format("whilst-{}-{:.8}", ::geteuid(), store::derived_uuid(place.state_folder().native()));
}

bool is_our_folder(const struct stat& facts) {
    return S_ISDIR(facts.st_mode) && facts.st_uid == ::geteuid();
}

bool is_temporary_folder_in_use(const storage& place) {
    const store::descriptor folder(::open(temporary_folder_of(place).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct flock holder {
        .l_type = F_WRLCK
    };
    return ::fcntl(folder.get(), F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
}

// A confined command may be swapping folders for links whilst this runs unconfined, so no path is ever followed.
awaitable<std::size_t> sweep_folder(int parent, std::string name, std::time_t unused_since, int depth, pacer& pace) {
    store::descriptor folder(::openat(parent, name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat facts {};
    if (::fstat(folder.get(), &facts) < 0 || !is_our_folder(facts) || depth > deepest_temporary_folder) co_return 0;
    // Some tools make their caches read-only.
    if ((facts.st_mode & S_IRWXU) != S_IRWXU && facts.st_ctime <= unused_since)
        ::fchmod(folder.get(), facts.st_mode | S_IRWXU);
    const int here = folder.get();
    os::folder_stream entries(std::move(folder));
    std::size_t removed = 0;
    while (const dirent* entry = entries.next()) {
        const std::string inner = entry->d_name;
        if (::fstatat(here, inner.c_str(), &facts, AT_SYMLINK_NOFOLLOW) < 0) continue;
        const bool is_folder = S_ISDIR(facts.st_mode);
        // Listing a folder counts as reading it, so only a file's time of reading says that it is in use.
        const bool is_unused = std::max(facts.st_ctime, is_folder ? 0 : facts.st_atime) <= unused_since;
        if (is_folder) removed += co_await sweep_folder(here, inner, unused_since, depth + 1, pace);
        if (is_unused && ::unlinkat(here, inner.c_str(), is_folder ? AT_REMOVEDIR : 0) == 0) ++removed;
        if (pace.due()) co_await pace.rest();
    }
    co_return removed;
}

}  // namespace

std::filesystem::path make_temporary_folder(const storage& place) {
    auto folder = temporary_folder_of(place);
    ::mkdir(folder.c_str(), 0700);
    struct stat facts {};
    if (::lstat(folder.c_str(), &facts) < 0 || !is_our_folder(facts))
        throw error(errc::sandbox_unavailable, folder.native() + " cannot be made as a private folder");
    return folder;
}

awaitable<std::size_t> expire_temporary_files(const storage& place, duration max_age) {
    if (is_temporary_folder_in_use(place)) max_age = std::max(max_age, log_budget{}.max_age);
    const auto unused_since = std::chrono::floor<std::chrono::seconds>(duration(unix_time()) - max_age);
    pacer pace;
    co_return co_await sweep_folder(AT_FDCWD, temporary_folder_of(place), unused_since.count(), 0, pace);
}

}  // namespace whilst
