#pragma once

#include <whilst/job.hpp>

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

namespace whilst {

/// A stretch in which many jobs are starting at once.
///
/// Loading bash and a command costs several times what recording a job does. So the jobs of a burst are held, each with
/// its record and its process, until the last is acknowledged, and the commands load whilst the model thinks. A keeper
/// ends its own hold when the time is up, with or without us.
class burst {
public:
    void begin() {
        if (!std::exchange(begun_, true)) hold_until_ = std::chrono::steady_clock::now() + longest_hold;
    }

    /// The longest that a job which starts now may be held.
    duration hold() const {
        return std::max(duration_cast<duration>(hold_until_ - std::chrono::steady_clock::now()), duration{});
    }

    void add_held(std::function<void()> end_hold) {
        held_.push_back(std::move(end_hold));
        if (hold() == duration{}) stop_holding();
    }

    /// For when jobs prove short: the sooner they run, the sooner their keepers can take others.
    void stop_holding() {
        hold_until_ = {};
        for (const auto& end_hold : std::exchange(held_, {})) end_hold();
    }

    void end() {
        begun_ = false;
        stop_holding();
    }

private:
    static constexpr duration longest_hold{250};

    bool begun_ = false;
    std::chrono::steady_clock::time_point hold_until_;
    std::vector<std::function<void()>> held_;
};

}  // namespace whilst
