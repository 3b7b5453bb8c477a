#pragma once

#include <whilst/supervisor.hpp>

namespace whilst {

/// Removes the stored pictures that are older than `max_age`, and that no conversation or inbox has.
awaitable<std::size_t> expire_pictures(const storage& place, duration max_age);

}  // namespace whilst
