#pragma once

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <functional>
#include <string>

namespace whilst::tools {

/// Repeats `attempt`, which gives false if another process holds its lock, for as long as `patience`.
inline awaitable<void> retry_whilst_locked(const std::function<bool()>& attempt, const char* what, clock& time,
                                           std::chrono::milliseconds patience = std::chrono::seconds(5)) {
    constexpr std::chrono::milliseconds interval{5};
    for (int attempts = 1; !attempt(); ++attempts) {
        if (attempts * interval >= patience) {
            throw error(errc::storage_error,
                        std::string("another process keeps ") + what + " locked; nothing was changed");
        }
        co_await time.sleep(interval);
    }
}

}  // namespace whilst::tools
