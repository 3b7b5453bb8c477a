#include <whilst/async.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace whilst {
namespace {

class timer_clock : public clock {
public:
    awaitable<void> sleep(std::chrono::milliseconds delay) override {
        asio::steady_timer timer(co_await asio::this_coro::executor, delay);
        co_await timer.async_wait(asio::use_awaitable);
    }
};

}  // namespace

bool is_cancellation(const std::exception_ptr& failure) {
    if (!failure) return false;
    try {
        std::rethrow_exception(failure);
    } catch (const boost::system::system_error& cause) {
        return cause.code() == asio::error::operation_aborted;
    } catch (...) {
        return false;
    }
}

awaitable<void> yield() {
    const auto executor = co_await asio::this_coro::executor;
    co_await asio::post(executor, asio::use_awaitable);
}

awaitable<std::size_t> first_of(awaitable<void> first, awaitable<void> second) {
    const auto executor = co_await asio::this_coro::executor;
    auto both = asio::experimental::make_parallel_group(asio::co_spawn(executor, std::move(first), asio::deferred),
                                                        asio::co_spawn(executor, std::move(second), asio::deferred));
    const auto outcome = co_await both.async_wait(asio::experimental::wait_for_one(), asio::use_awaitable);
    const std::size_t winner = std::get<0>(outcome)[0];
    if (const auto& failure = winner == 0 ? std::get<1>(outcome) : std::get<2>(outcome)) {
        std::rethrow_exception(failure);
    }
    co_return winner;
}

std::shared_ptr<clock> real_clock() {
    return std::make_shared<timer_clock>();
}

}  // namespace whilst
