#pragma once

#include "store/base/file_system.hpp"

namespace whilst::store::upgrade {

/// The digest with which release 0.1.0 trusted the settings file of this name, or nothing. It kept none for scripts.
std::string old_trust(file_system& files, const path& state_folder, std::string_view name);

/// Call this once `trust.json` is synced, or removing that would bring the old trust back.
void remove_old_trust(file_system& files, const path& state_folder);

}  // namespace whilst::store::upgrade
