#include <whilst/async.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/experimental/parallel_group.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/redirect_error.hpp>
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

    awaitable<void> sleep_quietly(std::chrono::milliseconds delay) override {
        asio::steady_timer timer(co_await asio::this_coro::executor, delay);
        boost::system::error_code aborted;
        co_await timer.async_wait(asio::redirect_error(asio::use_awaitable, aborted));
    }
};

// The clean-up is a coroutine of its own, out of reach of the caller's cancellation state, which is thus left as it is.
awaitable<void> with_clean_up(awaitable<void> body, awaitable<void> clean_up, bool only_on_failure) {
    std::exception_ptr failure;
    try {
        co_await std::move(body);
        if (only_on_failure) co_return;
    } catch (...) {
        failure = std::current_exception();
    }
    const auto executor = co_await asio::this_coro::executor;
    const bool throws = co_await asio::this_coro::throw_if_cancelled();
    co_await asio::this_coro::throw_if_cancelled(false);
    try {
        co_await asio::co_spawn(executor, std::move(clean_up),
                                asio::bind_cancellation_slot(asio::cancellation_slot(), asio::use_awaitable));
    } catch (...) {
        if (!failure) failure = std::current_exception();
    }
    co_await asio::this_coro::throw_if_cancelled(throws);
    if (failure) std::rethrow_exception(failure);
}

// Boost 1.81's co_spawn throws out of the event loop if a coroutine is cancelled and ends without having been
// suspended, as one does that cancels its own caller.
awaitable<void> end_quietly(awaitable<void> task) {
    std::exception_ptr failure;
    try {
        co_await std::move(task);
    } catch (...) {
        failure = std::current_exception();
    }
    co_await asio::this_coro::throw_if_cancelled(false);
    if (failure) std::rethrow_exception(failure);
}

// The wait is quiet, since a cancellation is its usual end, and unwinding would slow every turn.
awaitable<void> then_wait_for_cancellation(awaitable<void> task) {
    co_await std::move(task);
    condition never(co_await asio::this_coro::executor);
    co_await never.wait_quietly();
}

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

// Asio makes the check whenever a coroutine is awaited.
awaitable<void> throw_if_cancelled() {
    co_return;
}

awaitable<void> until_cancelled() {
    condition never(co_await asio::this_coro::executor);
    for (;;) co_await never.wait();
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

awaitable<void> finally(awaitable<void> body, awaitable<void> clean_up) {
    return with_clean_up(std::move(body), std::move(clean_up), false);
}

awaitable<void> finally(awaitable<void> body, std::function<void()> clean_up) {
    try {
        co_await std::move(body);
    } catch (...) {
        clean_up();
        throw;
    }
    clean_up();
}

awaitable<void> on_failure(awaitable<void> body, awaitable<void> clean_up) {
    return with_clean_up(std::move(body), std::move(clean_up), true);
}

awaitable<void> alongside(awaitable<void> body, awaitable<void> side_task) {
    const std::size_t first = co_await first_of(then_wait_for_cancellation(std::move(side_task)), std::move(body));
    // The side task's wait ends only if the caller is cancelled.
    if (first == 0) throw boost::system::system_error(asio::error::operation_aborted);
}

awaitable<void> isolated(awaitable<void> task) {
    const auto executor = co_await asio::this_coro::executor;
    co_await asio::co_spawn(executor, end_quietly(std::move(task)), asio::use_awaitable);
}

awaitable<void> clock::sleep_quietly(std::chrono::milliseconds delay) {
    std::exception_ptr failure;
    try {
        co_return co_await sleep(delay);
    } catch (...) {
        failure = std::current_exception();
    }
    // A clock may abort its own sleeps, as at a shutdown, and that must not pass for the end of the delay.
    const auto cancellation = co_await asio::this_coro::cancellation_state;
    if (cancellation.cancelled() == asio::cancellation_type::none || !is_cancellation(failure))
        std::rethrow_exception(failure);
}

std::chrono::milliseconds clock::now() const {
    return std::chrono::floor<std::chrono::milliseconds>(std::chrono::steady_clock::now().time_since_epoch());
}

std::shared_ptr<clock> real_clock() {
    return std::make_shared<timer_clock>();
}

}  // namespace whilst
