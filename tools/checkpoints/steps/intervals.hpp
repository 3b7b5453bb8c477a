#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <vector>

namespace whilst::tools::checkpointing {

inline constexpr std::int64_t never = std::numeric_limits<std::int64_t>::max();

/// When something was running, in milliseconds since the Unix epoch.
class intervals {
public:
    /// Add them in the order of their starts. `last` is `never` for what has not ended.
    void add(std::int64_t first, std::int64_t last) {
        if (all_.empty() || first > end()) all_.emplace_back(first, last);
        all_.back().second = std::max(end(), last);
    }
    void end_at(std::int64_t last) {
        if (end() == never) all_.back().second = last;
    }

    bool is_empty() const { return all_.empty(); }
    /// 0 if it is empty.
    std::int64_t end() const { return all_.empty() ? 0 : all_.back().second; }

    /// Whether a change to a file may have come in one of them. If its time is not known, any will do.
    bool may_hold(std::optional<std::int64_t> changed_ns) const {
        if (!changed_ns) return !is_empty();
        // Files are dated by a clock that may be a tick behind ours, and some disks keep only seconds.
        const std::int64_t tick = *changed_ns % 1'000'000'000 == 0 ? 2000 : 20;
        const std::int64_t at = *changed_ns / 1'000'000;
        const auto found = std::ranges::lower_bound(all_, at, {}, &std::pair<std::int64_t, std::int64_t>::second);
        return found != all_.end() && found->first <= at + tick;
    }

private:
    std::vector<std::pair<std::int64_t, std::int64_t>> all_;
};

}  // namespace whilst::tools::checkpointing
