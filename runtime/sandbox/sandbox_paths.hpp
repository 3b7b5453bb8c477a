#pragma once

#include "runtime/sandbox/sandbox_rules.hpp"

#include <whilst/policy.hpp>

/// Which paths a sandbox grants, hides and protects. Each is absolute and free of links.
namespace whilst {

std::vector<std::string> protected_paths_of(const storage& place, const confinement_options& options);
/// The other protected paths are only watched, since a checkout that could not change them would fail half-way.
bool is_kept_read_only(const std::filesystem::path& one);

/// Only temporary folders and devices can be written. Throws `sandbox_unavailable`.
sandbox_rules rules_for_looking(const storage& place, const confinement_options& options);

/// Adds the workspace, what git needs beside it, and the caches of common tools.
sandbox_rules rules_for_working(const storage& place, const confinement_options& options, sandbox_rules rules);

}  // namespace whilst
