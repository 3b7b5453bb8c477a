#pragma once

#include <whilst/async.hpp>

#include <chrono>

namespace whilst {

/// Cuts long work into slices, between which the loop runs and cancellation is heard.
/// Write `if (pace.due()) co_await pace.rest();`, which costs no coroutine frame until a slice is over.
class pacer {
public:
    bool due() const { return std::chrono::steady_clock::now() - began_ >= std::chrono::milliseconds(1); }

    awaitable<void> rest() {
        co_await yield();
        began_ = std::chrono::steady_clock::now();
    }

private:
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace whilst
