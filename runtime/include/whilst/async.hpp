#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/associated_cancellation_slot.hpp>
#include <boost/asio/associated_executor.hpp>
#include <boost/asio/async_result.hpp>
#include <boost/asio/awaitable.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <chrono>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>

/// The few structured-concurrency pieces that the runtime is built from. Tools and hosts may use them too.
/// Like everything in whilst, they belong to one thread or strand.
namespace whilst {

namespace asio = boost::asio;
using asio::awaitable;

/// A function that is safe to make inside a `co_await`, such as a lambda that captures only references. g++ 12 can
/// destroy any other twice.
template <typename Function>
concept plain_function = std::invocable<Function> && std::is_trivially_copyable_v<Function>;

/// True if `failure` is Asio's `operation_aborted`.
bool is_cancellation(const std::exception_ptr& failure);

/// Lets other work on the executor run. Throws if the calling coroutine has been cancelled.
awaitable<void> yield();

/// Throws `operation_aborted` if the calling coroutine has been cancelled.
awaitable<void> throw_if_cancelled();

/// Ends only by cancellation.
awaitable<void> until_cancelled();

/// Await this to let a cancelled coroutine go on awaiting. It holds for the coroutine's callers too, up to the nearest
/// `co_spawn`, and none of them can be cancelled again. For a clean-up, prefer `finally`.
inline auto ignore_cancellation() {
    return asio::this_coro::reset_cancellation_state(asio::disable_cancellation());
}

/// Runs both until one finishes, then cancels the other and waits for it. Returns 0 or 1 for the one that finished
/// first, or throws what it threw. Unlike Asio's `||`, a failure counts as finishing.
awaitable<std::size_t> first_of(awaitable<void> first, awaitable<void> second);

/// Awaits `body`, then `clean_up` however that ended, and throws what `body` threw. `clean_up` cannot be cancelled, and
/// a cancellation still holds for the caller afterwards. If the caller is cancelled already, neither runs.
awaitable<void> finally(awaitable<void> body, awaitable<void> clean_up);
/// The same with a clean-up that does not wait. Unlike a destructor, it does not run if the context is destroyed.
awaitable<void> finally(awaitable<void> body, std::function<void()> clean_up);
template <plain_function Function>
awaitable<void> finally(awaitable<void> body, Function clean_up) {
    return finally(std::move(body), std::function<void()>(clean_up));
}
/// As `finally`, but `clean_up` is awaited only if `body` throws.
awaitable<void> on_failure(awaitable<void> body, awaitable<void> clean_up);

/// Runs `side_task` for as long as `body` takes, and throws what either threw.
awaitable<void> alongside(awaitable<void> body, awaitable<void> side_task);

/// Awaits `task` in a coroutine of its own. A cancellation reaches it, but nothing that it does about one can keep the
/// caller from being cancelled.
awaitable<void> isolated(awaitable<void> task);

/// Makes an operation with a value fit for the functions above.
template <typename T, typename Target>
awaitable<void> assign(Target& target, awaitable<T> operation) {
    target = co_await std::move(operation);
}

/// The source of delays, which tests replace with one that they move by hand.
class clock {
public:
    virtual ~clock() = default;
    /// Cancellable.
    virtual awaitable<void> sleep(std::chrono::milliseconds delay) = 0;
    /// As `sleep`, but a cancellation that comes meanwhile ends it without an exception. It suits a timeout, which is
    /// nearly always cancelled. The default calls `sleep`, and so saves no unwinding.
    virtual awaitable<void> sleep_quietly(std::chrono::milliseconds delay);
    /// The time since some fixed moment.
    virtual std::chrono::milliseconds now() const;
};

std::shared_ptr<clock> real_clock();

/// Wakes the coroutines that wait on it. As with a condition variable, a waiter checks its own state in a loop.
class condition {
public:
    explicit condition(const asio::any_io_executor& executor);
    ~condition();

    /// Both waits are cancellable.
    awaitable<void> wait();
    awaitable<void> until(plain_function auto holds) {
        while (!holds()) co_await wait();
    }
    /// As `wait`, but a cancellation that comes meanwhile gives false, and no exception.
    awaitable<bool> wait_quietly();
    void notify_all();

private:
    struct state;
    std::shared_ptr<state> state_;
};

/// Owns coroutines that run side by side. Its owner must `join()` before what they refer to goes away.
class task_group {
public:
    explicit task_group(const asio::any_io_executor& executor);
    ~task_group();

    /// Tasks start in the order given, and may start inside this call.
    void spawn(awaitable<void> task);
    /// Cancels the tasks that are running now.
    void cancel();
    /// Waits for every task, then throws the first failure other than a cancellation.
    /// Cancelling the join cancels the tasks, and still waits for them.
    awaitable<void> join();
    /// Cancels the tasks, and joins them.
    awaitable<void> stop();
    /// Waits until no more than `most` tasks are running. Cancelling this leaves them running.
    awaitable<void> until_at_most(std::size_t most);
    std::size_t size() const;

private:
    struct state;
    std::shared_ptr<state> state_;
};

/// Cuts long work into slices, between which the loop runs and cancellation is heard.
/// Write `if (pace.due()) co_await pace.rest();`, which costs no coroutine frame until a slice is over.
class pacer {
public:
    bool due() const { return std::chrono::steady_clock::now() - began_ >= std::chrono::milliseconds(1); }

    awaitable<void> rest() {
        co_await yield();
        began_ = std::chrono::steady_clock::now();
    }

private:
    std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
};

}  // namespace whilst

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
