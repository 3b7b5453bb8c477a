#pragma once

#include "store/base/descriptor.hpp"

#include <vector>

namespace whilst::os {

/// Tells whether anything has changed in some folders, without reading them again. It does not see a write through
/// `mmap`.
class folder_watch {
public:
    folder_watch();

    /// Add a folder before reading it, so that no change can fall between the two.
    void add(int folder);
    /// False too if any folder could not be watched, as on a shared disk, or after `stop`.
    bool has_seen_nothing() const;
    /// Gives the watches back. The kernel frees them in the background, whereas closing waits some milliseconds for it.
    void stop();

private:
    store::descriptor events_;
    std::vector<int> watches_;
    bool is_whole_;
};

}  // namespace whilst::os
