#pragma once

#include <whilst/tool.hpp>

/// Which calls of a reply may start. It does no I/O.
namespace whilst {

/// Consecutive calls in one lane run side by side.
struct lane {
    enum class kind { alone, submissions, reads, own_calls };

    kind of = kind::alone;
    const tool* owner = nullptr;  ///< For `own_calls`. It is only compared.

    bool operator==(const lane&) const = default;
};

/// `called` is null for a call that is not valid.
lane lane_of(const tool* called, bool only_submits);

/// How many calls of a lane may run at once.
std::size_t width_of(const lane& shared);

/// How many calls of the lane `running` may still be running when one of the lane `next` starts.
std::size_t most_running_before(const lane& running, const lane& next);

}  // namespace whilst
