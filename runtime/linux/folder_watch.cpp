#include "runtime/linux/folder_watch.hpp"

#include "runtime/linux/system.hpp"

#include <sys/inotify.h>
#include <sys/ioctl.h>

namespace whilst::os {

folder_watch::folder_watch() : events_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)), is_whole_(events_) {}

void folder_watch::add(int folder) {
    // The user's editor and servers draw on the same allowance of watches.
    constexpr std::size_t most_watches = 16'384;
    constexpr std::uint32_t changes =
        IN_MODIFY | IN_ATTRIB | IN_CREATE | IN_DELETE | IN_MOVE | IN_DELETE_SELF | IN_MOVE_SELF;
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
