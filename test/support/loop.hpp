#pragma once

#include <whilst/async.hpp>
#include <whilst/error.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>

namespace whilst::test {

/// An operation that a test has started, and can look at or cancel.
template <typename T>
class pending {
public:
    bool done() const { return state_->done; }
    void cancel() { state_->signal.emit(asio::cancellation_type::terminal); }
    bool was_cancelled() const { return is_cancellation(state_->failure); }

    /// The value, or throws the failure.
    T get() const {
        if (state_->failure) std::rethrow_exception(state_->failure);
        if constexpr (!std::is_void_v<T>) return std::move(state_->value.value());
    }

private:
    friend class loop;
    struct state {
        asio::cancellation_signal signal;
        bool done = false;
        std::exception_ptr failure;
        std::optional<std::conditional_t<std::is_void_v<T>, std::monostate, T>> value;
    };
    std::shared_ptr<state> state_ = std::make_shared<state>();
};

/// An io_context that the test drives from ordinary code, so that assertions stay out of coroutines.
class loop {
public:
    asio::any_io_executor executor() { return context.get_executor(); }

    /// Starts `operation` and runs it until it has to wait.
    template <typename T>
    pending<T> start(awaitable<T> operation) {
        pending<T> started;
        auto on_done = [state = started.state_](const std::exception_ptr& failure, auto&&... value) {
            state->done = true;
            state->failure = failure;
            state->value.emplace(std::forward<decltype(value)>(value)...);
        };
        asio::co_spawn(executor(), std::move(operation),
                       asio::bind_cancellation_slot(started.state_->signal.slot(), std::move(on_done)));
        settle();
        return started;
    }

    template <typename T>
    T finish(const pending<T>& started) {
        until([&] { return started.done(); });
        return started.get();
    }

    template <typename T>
    T run(awaitable<T> operation) {
        return finish(start(std::move(operation)));
    }

    /// Runs whatever is ready, without waiting.
    void settle();
    /// Runs until `holds`, which may depend on other processes. Throws after a deadline that only guards against hangs.
    void until(const std::function<bool()>& holds);

    asio::io_context context;
};

/// The `whilst::error` that `attempt` throws, or one with an empty code if it throws none.
error error_from(const std::function<void()>& attempt);

}  // namespace whilst::test
