#pragma once

#include "store/base/file_system.hpp"

#include <optional>
#include <string>

/// Which folder under the state home belongs to a workspace.
///
/// A state folder is never renamed, since running jobs hold its path. Its `workspace.json` says which folder it serves,
/// by path and by `file_system::identity`, and is the truth. The files in `<home>/index` lead from a path or an
/// identity to a state folder, and are only hints.
namespace whilst::store {

struct binding {
    path workspace;
    std::string identity;
    /// The state is older than bindings, so the workspace may have a `.whilst/` that belongs to it.
    bool predates_binding = false;
    std::string former_identity{};  ///< Of the folder that had this state before.
};

/// The workspace's state folder, which need not exist. If the workspace has been renamed, or is a new folder at an old
/// path, this binds the state to it, and no other folder has a claim any more. Throws `storage_error`.
path find_state_folder(file_system& files, const path& home, const path& workspace);

/// For a process that has seen its workspace move, whose state is `folder`. It binds that to the new path, even if a
/// new folder at the old one has taken it over meanwhile, unless either has stored something since.
void take_state_along(file_system& files, const path& folder, const path& workspace);

/// `workspace`, or else the nearest folder above it, that has jobs or conversations. Empty if none has. It only looks,
/// and binds nothing. Throws as `binding_of` does.
path nearest_with_state(file_system& files, const path& home, const path& workspace);

/// Makes the folder that `find_state_folder` gave, and binds it, unless that has been done.
void make_state_folder(file_system& files, const path& folder, const binding& to);

/// Nothing if the folder is not bound. Throws `damaged_file`, `newer_format` or `storage_error`.
std::optional<binding> binding_of(file_system& files, const path& folder);

}  // namespace whilst::store
