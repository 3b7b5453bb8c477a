#pragma once

#include <whilst/async.hpp>

#include <set>

namespace whilst::test {

/// A clock that moves only when told to.
class manual_clock : public clock {
public:
    explicit manual_clock(const asio::any_io_executor& executor) : moved_(executor) {}

    awaitable<void> sleep(std::chrono::milliseconds delay) override {
        last_delay = delay;
        delays.insert(delay);
        const auto due = now_ + delay;
        while (now_ < due) co_await moved_.wait();
    }

    std::chrono::milliseconds now() const override { return now_; }

    void advance(std::chrono::milliseconds by) {
        now_ += by;
        moved_.notify_all();
    }

    std::chrono::milliseconds last_delay{};
    std::set<std::chrono::milliseconds> delays;  ///< Each length that has been slept for.

private:
    condition moved_;
    std::chrono::milliseconds now_{};
};

}  // namespace whilst::test
