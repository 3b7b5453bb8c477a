#pragma once

#include "runtime/sandbox/sandbox_rules.hpp"
#include "store/base/descriptor.hpp"

namespace whilst::os {

/// The Landlock ABI from which the kernel itself guards truncation, signals and abstract sockets, and socket files.
inline constexpr int truncation_level = 3;
inline constexpr int scoping_level = 6;
inline constexpr int socket_file_level = 9;

/// Landlock only grants, so a file is hidden by granting all that lies beside it. The folders that were listed for that
/// are added to `listed`. Empty on failure.
store::descriptor make_ruleset(const sandbox_rules& rules, std::vector<std::string>& listed);

/// These hold for this process and its descendants, for good.
bool enter_ruleset(int ruleset);

}  // namespace whilst::os
