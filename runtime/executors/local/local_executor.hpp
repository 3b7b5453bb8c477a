#pragma once

#include "runtime/process/keeper_source.hpp"

namespace whilst {

/// Runs each command in bash under a keeper process, which outlives the host if need be.
std::shared_ptr<durable_executor> make_local_executor(std::shared_ptr<keeper_source> keepers);

}  // namespace whilst
