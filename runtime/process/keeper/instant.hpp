#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>

namespace whilst::keeper {

using instant = std::chrono::steady_clock::time_point;
inline constexpr instant never = instant::max();

inline instant right_now() {
    return std::chrono::steady_clock::now();
}

/// A timeout for `poll`.
inline int milliseconds_until(instant wake) {
    if (wake == never) return -1;
    const instant now = right_now();
    const auto delay = std::chrono::ceil<std::chrono::milliseconds>(std::max(wake, now) - now).count();
    return static_cast<int>(std::min<std::int64_t>(delay, std::numeric_limits<int>::max()));
}

}  // namespace whilst::keeper
