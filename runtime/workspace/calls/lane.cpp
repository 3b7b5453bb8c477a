#include "runtime/workspace/calls/lane.hpp"

namespace whilst {

lane lane_of(const tool* called, bool only_submits) {
    if (only_submits) return {lane::kind::submissions};
    if (called == nullptr || called->overlap == overlap::none) return {};
    return called->overlap == overlap::reads ? lane{lane::kind::reads} : lane{lane::kind::own_calls, called};
}

std::size_t width_of(const lane& shared) {
    // Enough to keep the processors busy, and few enough that submitting half does not hold the loop for long.
    constexpr std::size_t most_submitted = 32;
    constexpr std::size_t most_side_by_side = 10;
    if (shared.of == lane::kind::alone) return 1;
    return shared.of == lane::kind::submissions ? most_submitted : most_side_by_side;
}

std::size_t most_running_before(const lane& running, const lane& next) {
    return running == next ? width_of(next) - 1 : 0;
}

}  // namespace whilst
