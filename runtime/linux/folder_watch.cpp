#include "runtime/linux/folder_watch.hpp"

#include "runtime/linux/system.hpp"

#include <algorithm>

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

namespace whilst::os {
namespace {

/// Another machine's writes to a shared disk raise no event.
bool is_on_own_disk(int folder) {
    constexpr std::uint32_t zfs = 0x2FC12FC1;
    constexpr std::array<std::uint32_t, 7> local_kinds{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC, zfs,
                                                       F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC};
    struct statfs disk {};
    return ::fstatfs(folder, &disk) == 0 &&
           std::ranges::count(local_kinds, static_cast<std::uint32_t>(disk.f_type)) > 0;
}

}  // namespace

folder_watch::folder_watch() : events_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)), is_whole_(events_) {}

void folder_watch::add(int folder) {
    // The user's editor and servers draw on the same allowance of watches.
    constexpr std::size_t most_watches = 16'384;
    constexpr std::uint32_t changes =
        IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
    if (is_whole_ && !is_on_own_disk(folder)) stop();
    if (!is_whole_) return;
    const int watch = ::inotify_add_watch(events_.get(), path_of_descriptor(folder).c_str(), changes | IN_ONESHOT);
    if (watch >= 0) watches_.push_back(watch);
    if (watch < 0 || watches_.size() > most_watches) stop();
}

bool folder_watch::has_seen_nothing() const {
    int waiting = 0;
    return is_whole_ && ::ioctl(events_.get(), FIONREAD, &waiting) == 0 && waiting == 0;
}

void folder_watch::stop() {
    is_whole_ = false;
    for (const int watch : std::exchange(watches_, {})) ::inotify_rm_watch(events_.get(), watch);
}

}  // namespace whilst::os
