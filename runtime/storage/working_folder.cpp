#include "runtime/storage/working_folder.hpp"

#include "runtime/linux/system.hpp"
#include "store/state/state_folder.hpp"

#include <whilst/error.hpp>

#include <fcntl.h>

namespace whilst {
namespace {

store::descriptor hold_folder(const std::filesystem::path& name) {
    return store::descriptor(::open(name.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

// Until the state is bound to the new path, a new folder at the old one could take it.
void claim_state(storage& place, const std::filesystem::path& moved_to) {
    place.found_workspace = moved_to;
    // If this fails, the next command that is run in the folder binds it.
    try_to([&] { store::take_state_along(*place.files, place.state_folder(), moved_to); });
}

}  // namespace

working_folder::working_folder(storage place, const std::filesystem::path& folder) : place_(std::move(place)) {
    if (!folder.empty()) place_.workspace = existing_folder(place_.workspace / folder, "the working folder");
    held_ = hold_folder(place_.workspace);
}

const storage& working_folder::current() {
    if (os::is_same_file(held_.get(), place_.workspace)) return place_;
    std::error_code unknown;
    auto moved_to = std::filesystem::read_symlink(os::path_of_descriptor(held_.get()), unknown);
    if (os::is_same_file(held_.get(), moved_to)) {
        if (place_.workspace == place_.found_workspace) claim_state(place_, moved_to);
        place_.workspace = std::move(moved_to);
    } else {
        held_ = hold_folder(place_.workspace);
    }
    return place_;
}

}  // namespace whilst
