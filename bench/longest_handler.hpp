#pragma once

#include "bench/report.hpp"
#include "bench/rig.hpp"

#include <boost/asio/executor_work_guard.hpp>

#include <thread>

namespace whilst::bench {

/// Runs `task`, and gives the longest that any one handler took.
template <typename T>
double longest_handler(asio::io_context& context, awaitable<T> task) {
    std::optional<std::exception_ptr> outcome;
    asio::co_spawn(context, std::move(task), [&](const std::exception_ptr& failure, auto&&...) { outcome = failure; });
    const auto busy = asio::make_work_guard(context);
    double longest = 0;
    for (context.restart(); !outcome;) {
        const stopwatch one;
        if (context.poll_one() == 0) std::this_thread::yield();
        longest = std::max(longest, one.milliseconds());
    }
    if (*outcome) std::rethrow_exception(*outcome);
    return longest;
}

}  // namespace whilst::bench
