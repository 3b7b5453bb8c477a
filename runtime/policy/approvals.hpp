#pragma once

#include <whilst/policy.hpp>
#include <whilst/storage.hpp>

namespace whilst {

/// The prefixes, such as `shell(pytest *)`, that `approval::scope::same_prefix` would cover. Empty if it has none.
std::vector<std::string> prefixes_of(const approval_request& request);

/// A *grant* is what one yes covers, in its stored spelling. Only these functions read or make one.
std::vector<std::string> grants_for(const approval_request& request, approval::scope covers);
bool is_covered(const approval_request& request, const std::function<bool(const std::string&)>& is_granted);
/// False for the grant of one subject, which has only that subject's digest.
bool is_readable_grant(std::string_view grant);

/// What the user has approved for good in the workspace, in `approvals.json` of its state folder.
/// Both throw `whilst::error`. `place` is resolved.
std::vector<std::string> saved_approvals(const storage& place);
void save_approvals(const storage& place, std::span<const std::string> more);

}  // namespace whilst
