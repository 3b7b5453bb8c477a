#include "runtime/process/keeper_pool.hpp"

#include "runtime/linux/system.hpp"

namespace whilst {
namespace {

// One takes the next command whilst the other's shell is loading.
constexpr std::size_t most_standing_by = 2;

}  // namespace

store::descriptor keeper_pool::take() {
    // Without their launcher, nothing would clear up after them if they were killed.
    if (!standing_by_.empty() && !launcher_.is_running()) dismiss();
    while (!standing_by_.empty()) {
        auto socket = std::move(standing_by_.front());
        standing_by_.pop_front();
        if (!os::has_hung_up(socket.get())) return socket;
    }
    return {};
}

void keeper_pool::refill(const keeper::msg::prepare& setting) {
    while (standing_by_.size() < most_standing_by) {
        auto socket = launcher_.try_launch();
        if (!socket) return;
        keeper::stream order;
        order.send(socket.get(), setting);
        if (!order.unsent.empty()) return;
        standing_by_.push_back(std::move(socket));
    }
}

}  // namespace whilst
