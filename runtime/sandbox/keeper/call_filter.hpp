#pragma once

#include "store/base/descriptor.hpp"

namespace whilst::os {

/// Filters this process's system calls for what Landlock at that level leaves open, and gives the descriptor on which
/// its `socket` and `connect` calls wait for a `call_broker`. Empty on failure.
store::descriptor install_call_filter(int landlock_level);

/// False under a container's filter, where the keeper cannot connect a socket for a command.
bool can_take_descriptors();

}  // namespace whilst::os
