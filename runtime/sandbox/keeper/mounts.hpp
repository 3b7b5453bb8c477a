#pragma once

#include "runtime/sandbox/sandbox_rules.hpp"

namespace whilst::os {

/// Gives this process mounts of its own, in which the rules' `read_only` paths are so, and hidden paths inside a
/// writable folder are covered. The first is only hardening, so this fails only if something cannot be covered.
bool protect_with_mounts(const sandbox_rules& rules);

/// Root keeps only what it needs to own, kill and be other users. Anyone else keeps nothing.
bool drop_capabilities();

}  // namespace whilst::os
