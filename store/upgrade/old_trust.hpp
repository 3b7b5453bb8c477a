#pragma once

#include "store/base/file_system.hpp"

#include <boost/json/value.hpp>

namespace whilst::store::upgrade {

/// What release 0.1.0 had trusted, as `trust.json` would hold it but with no `scripts`. Null if there is nothing.
boost::json::value old_trust(file_system& files, const path& state_folder);

/// Call this once `trust.json` is synced, or removing that would bring the old trust back.
void remove_old_trust(file_system& files, const path& state_folder);

}  // namespace whilst::store::upgrade
