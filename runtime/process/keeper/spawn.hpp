#pragma once

#include "runtime/sandbox/keeper/sandbox.hpp"

#include <array>

namespace whilst::keeper {

struct spawn_plan {
    /// These become the child's descriptors 0 to 4, and it has no others.
    std::array<int, 5> descriptors{};
    const char* bootstrap = "";  ///< For `bash -c`.
    /// The child's stdin is to be its controlling terminal, in a session of its own.
    bool has_terminal = false;
    /// The child reads one byte from its last descriptor, the gate, and closes that before it loads bash.
    bool waits_to_load = false;
    whilst::keeper::sandbox* sandbox = nullptr;
};

/// Starts bash in a process group of its own, with no signal blocked. Throws `shell_start_failed`.
///
/// `posix_spawn` cannot have its child wait, and spends over a hundred system calls on handlers that a keeper does not
/// have.
pid_t spawn(const spawn_plan& plan);

}  // namespace whilst::keeper
