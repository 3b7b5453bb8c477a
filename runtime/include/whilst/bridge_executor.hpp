#pragma once

#include <whilst/async.hpp>
#include <whilst/bridge.hpp>

namespace whilst {

/// The executor for agents, models and supervisors that `driven` runs. Use them only inside `bridge::post` and their
/// own handlers.
asio::any_io_executor executor_of(bridge& driven);

}  // namespace whilst
