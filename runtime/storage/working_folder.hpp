#pragma once

#include "store/base/descriptor.hpp"

#include <whilst/storage.hpp>

namespace whilst {

/// `given`, absolute and free of links. Throws `invalid_configuration`, which calls it by its `role`.
std::filesystem::path existing_folder(const std::filesystem::path& given, std::string_view role);

/// The folder in which one guest of a workspace works. It is held open, as a shell holds its own, so it is found again
/// after a rename. Acting on the old path would make that folder anew, or work in a stranger's.
class working_folder {
public:
    /// `place` is resolved. A `folder` takes the place of its `workspace`, and is relative to that.
    /// Throws `invalid_configuration` if there is no such folder.
    explicit working_folder(storage place, const std::filesystem::path& folder = {});

    /// The storage whose `workspace` is where the folder is now. If the folder has been removed, that is its last path,
    /// and a new folder there takes its place.
    const storage& current();

private:
    storage place_;
    store::descriptor held_;
};

}  // namespace whilst
