#pragma once

#include "runtime/sandbox/sandbox.hpp"
#include "runtime/storage/working_folder.hpp"

namespace whilst {

/// Mounts cannot be had everywhere, and cannot keep a missing file from being made. So the protected paths are also
/// compared with how they were when a confined command started.
class protected_watch {
public:
    /// Paths are kept as they are from the workspace, so that renaming that is no change to them.
    explicit protected_watch(std::shared_ptr<working_folder> workspace) : workspace_(std::move(workspace)) {}

    /// Looks at the paths as they are now, and gives what a later process needs in order to `resume`.
    const json::object& start(const std::vector<std::string>& paths);
    void resume(const std::vector<std::string>& paths, const json::object& seen);

    bool is_watching() const { return !paths_.empty(); }
    /// A line for the user, or nothing if the paths are as they were last seen. Unless `goes_on`, the watch then ends,
    /// since a later change is the user's own.
    std::string check(bool goes_on);

private:
    json::object look() const;

    std::shared_ptr<working_folder> workspace_;
    std::vector<std::string> paths_;
    json::object seen_;
};

}  // namespace whilst
