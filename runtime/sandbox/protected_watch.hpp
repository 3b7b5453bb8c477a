#pragma once

#include <whilst/policy.hpp>

namespace whilst {

/// Mounts cannot be had everywhere, and cannot keep a missing file from being made, so the protected paths are also
/// watched.
json::object look_at_protected_paths(const confinement& rules);

/// A line for the user, or nothing if the two looks agree.
std::string describe_protected_change(const json::object& before, const json::object& now);

}  // namespace whilst
