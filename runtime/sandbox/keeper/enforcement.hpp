#pragma once

#include "runtime/sandbox/sandbox_rules.hpp"
#include "store/base/descriptor.hpp"

namespace whilst::os {

/// Landlock only grants, so a file is hidden by granting all that lies beside it. The folders that were listed for that
/// are added to `listed`. Empty on failure.
store::descriptor make_ruleset(const sandbox_rules& rules, std::vector<std::string>& listed);

/// The rules then hold for this process and its descendants, for good.
bool enter_ruleset(int ruleset);

/// Gives this process mounts of its own, in which the rules' `read_only` paths are so, and hidden paths inside a
/// writable folder are covered. The first is only hardening, so this fails only if something cannot be covered.
bool protect_with_mounts(const sandbox_rules& rules);

/// Root keeps only what it needs to own, kill and be other users. Anyone else keeps nothing.
bool drop_capabilities();

/// Filters this process's system calls for what Landlock at that level leaves open, and gives the descriptor on which
/// its `socket` and `connect` calls wait for a `call_broker`. Empty on failure.
store::descriptor install_call_filter(int landlock_level);

/// False under a container's filter, where the keeper cannot connect a socket for a command.
bool can_take_descriptors();

}  // namespace whilst::os
