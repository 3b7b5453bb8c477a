#pragma once

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <functional>
#include <string>

namespace whilst::tools {

/// Repeats `attempt`, which gives false if another process holds its lock, for five seconds.
inline awaitable<void> retry_whilst_locked(const std::function<bool()>& attempt, const char* what, clock& time) {
    constexpr int most_attempts = 1000;
    constexpr std::chrono::milliseconds interval{5};
    for (int attempts = 1; !attempt(); ++attempts) {
        if (attempts == most_attempts) {
            throw error(errc::storage_error,
                        std::string("another process keeps ") + what + " locked; nothing was changed");
        }
        co_await time.sleep(interval);
    }
}

}  // namespace whilst::tools
