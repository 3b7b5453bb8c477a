#pragma once

#include <whilst/async.hpp>

#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <memory>

/// Turns the library's coroutines into operations that take any completion token. Not for hosts.
namespace whilst::detail {

template <typename T>
struct signature_of {
    using type = void(std::exception_ptr, T);
};

template <>
struct signature_of<void> {
    using type = void(std::exception_ptr);
};

enum class cancellable : bool { no, yes };

template <typename T>
awaitable<T> abort_at_once() {
    co_await yield();
    throw boost::system::system_error(asio::error::operation_aborted);
}

// In Boost 1.81, a co_spawn that is cancelled before it has started throws out of the event loop. So it is called only
// on the executor, where it starts at once, and a cancellation that comes earlier is noted here.
struct start_on_executor {
    template <typename Handler, typename T>
    void operator()(Handler handler, awaitable<T> operation, cancellable may_cancel) const {
        auto cancelled = std::make_shared<bool>(false);
        if (auto slot = asio::get_associated_cancellation_slot(handler); slot.is_connected()) {
            slot.assign([cancelled](asio::cancellation_type type) {
                *cancelled = *cancelled || (type & asio::cancellation_type::terminal) != asio::cancellation_type::none;
            });
        }
        auto work = asio::make_work_guard(asio::get_associated_executor(handler, executor));
        asio::dispatch(executor, [where = executor, handler = std::move(handler), operation = std::move(operation),
                                  cancelled, may_cancel, work = std::move(work)]() mutable {
            const bool aborted = *cancelled && may_cancel == cancellable::yes;
            asio::co_spawn(where, aborted ? abort_at_once<T>() : std::move(operation), std::move(handler));
        });
    }

    asio::any_io_executor executor;
};

template <typename T, typename Token>
auto launch(const asio::any_io_executor& executor, awaitable<T> operation, Token&& token,
            cancellable may_cancel = cancellable::yes) {
    return asio::async_initiate<Token, typename signature_of<T>::type>(start_on_executor{executor}, token,
                                                                       std::move(operation), may_cancel);
}

}  // namespace whilst::detail
