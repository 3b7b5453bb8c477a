#pragma once

#include <whilst/policy.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// The prefixes, such as `shell(pytest *)`, that `approval::scope::same_prefix` would cover. Empty if it has none.
std::vector<std::string> prefixes_of(const approval_request& request);

/// What the user has approved for good in the workspace, in `approvals.json` of its state folder.
/// Both throw `whilst::error`. `place` is resolved.
std::vector<std::string> saved_approvals(const storage& place);
void save_approvals(const storage& place, std::span<const std::string> more);

}  // namespace whilst
