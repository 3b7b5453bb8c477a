#include "executors/process/keeper_pool.hpp"

#include <whilst/keeper/protocol.hpp>

#include <algorithm>
#include <utility>

namespace whilst {
namespace {

// One takes the next command whilst the other's shell is loading.
constexpr std::size_t most_standing_by = 2;
constexpr std::size_t most_idle = 64;

}  // namespace

keeper_pool::keeper_pool(asio::any_io_executor executor, std::filesystem::path program,
                         std::vector<std::string> environment, const json::object& preparation)
    : launcher_(std::move(executor), std::move(program), std::move(environment)),
      preparation_(keeper::encode(preparation)) {}

store::descriptor keeper_pool::take_idle() {
    // Without their launcher, nothing would clear up after them if they were killed.
    if (!idle_.empty() && !launcher_.is_running()) idle_.clear();
    while (!idle_.empty()) {
        auto socket = std::move(idle_.front().socket);
        idle_.pop_front();
        // An idle keeper says nothing, so anything to read is its refusal or its death.
        if (keeper::is_silent(socket.get())) return socket;
    }
    return {};
}

void keeper_pool::put_back(store::descriptor idle, std::size_t waiting) {
    if (idle_.size() < std::min(most_standing_by + waiting, most_idle)) idle_.push_back({std::move(idle)});
}

void keeper_pool::stand_by() {
    if (idle_.size() > most_standing_by) idle_.resize(most_standing_by);
    if (idle_.empty()) idle_.push_back({launcher_.try_launch()});
    for (idle_keeper& one : idle_) {
        if (std::exchange(one.is_prepared, true)) continue;
        keeper::stream order{.unsent = preparation_};
        order.flush(one.socket.get());
        if (!order.unsent.empty()) one.socket = {};
    }
    std::erase_if(idle_, [](const idle_keeper& one) { return !one.socket; });
}

awaitable<void> keeper_pool::close(bool keepers_remain) {
    idle_.clear();
    return launcher_.close(keepers_remain);
}

}  // namespace whilst
