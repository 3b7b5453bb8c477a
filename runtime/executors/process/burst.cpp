#include "executors/process/burst.hpp"

#include <algorithm>
#include <list>
#include <utility>

namespace whilst {
namespace {

constexpr duration longest_hold{250};
// They all load together afterwards, and more would crowd the host off the processors.
constexpr std::size_t most_held = 128;
// Past this, a job that has not begun is stopped or stuck, and must not hold up the rest.
constexpr duration catch_up_patience = std::chrono::seconds(5);

}  // namespace

struct burst::holds {
    explicit holds(const asio::any_io_executor& executor) : emptied(executor) {}

    std::list<std::function<void()>> enders;  ///< One for each ticket; null once called.
    condition emptied;
};

burst::burst(asio::any_io_executor executor)
    : executor_(std::move(executor)), holds_(std::make_shared<holds>(executor_)) {}

void burst::begin() {
    if (!std::exchange(begun_, true)) hold_until_ = std::chrono::steady_clock::now() + longest_hold;
}

void burst::end() {
    begun_ = false;
    stop_holding();
}

duration burst::hold() const {
    if (holds_->enders.size() >= most_held) return {};
    return std::max(duration_cast<duration>(hold_until_ - std::chrono::steady_clock::now()), duration{});
}

burst::ticket burst::add_held(std::function<void()> end_hold) {
    const auto place = holds_->enders.insert(holds_->enders.end(), std::move(end_hold));
    if (hold_until_ == instant{}) stop_holding();
    return {&*place, [all = holds_, place](void*) {
                all->enders.erase(place);
                if (all->enders.empty()) all->emptied.notify_all();
            }};
}

void burst::stop_holding() {
    // Past their time, the keepers need no telling.
    const instant until = std::exchange(hold_until_, {});
    const bool have_gone = until != instant{} && until <= std::chrono::steady_clock::now();
    for (auto& end_hold : holds_->enders) {
        if (const auto call = std::exchange(end_hold, nullptr); call && !have_gone) call();
    }
}

bool burst::is_behind() const {
    return !holds_->enders.empty();
}

awaitable<void> burst::until_empty(std::shared_ptr<holds> awaited) {
    while (!awaited->enders.empty()) co_await awaited->emptied.wait();
}

awaitable<void> burst::catch_up() {
    if (!is_behind()) co_return;
    stop_holding();
    const auto timer = real_clock();
    const std::size_t first = co_await first_of(until_empty(holds_), timer->sleep(catch_up_patience));
    if (first == 1) holds_ = std::make_shared<holds>(executor_);
}

}  // namespace whilst
