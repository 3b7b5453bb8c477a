#include <whilst/async.hpp>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <list>
#include <utility>
#include <vector>

namespace whilst {

// A timer that never expires: cancelling it is the notification.
struct condition::state {
    asio::steady_timer timer;
};

condition::condition(const asio::any_io_executor& executor)
    : state_(std::make_shared<state>(state{{executor, asio::steady_timer::time_point::max()}})) {}

condition::~condition() = default;

awaitable<void> condition::wait() {
    const bool is_woken = co_await wait_quietly();
    if (!is_woken) throw boost::system::system_error(asio::error::operation_aborted);
}

awaitable<bool> condition::wait_quietly() {
    const auto keep_alive = state_;
    boost::system::error_code woken;
    co_await keep_alive->timer.async_wait(asio::redirect_error(asio::use_awaitable, woken));
    const auto cancellation = co_await asio::this_coro::cancellation_state;
    co_return cancellation.cancelled() == asio::cancellation_type::none;
}

void condition::notify_all() {
    state_->timer.cancel();
}

namespace {

struct group_member {
    // A slot holds one handler, so each task has a signal of its own.
    asio::cancellation_signal signal;
    bool started = false;
    bool cancelled = false;
};

// Boost 1.81's co_spawn throws out of the event loop if it is cancelled before it starts, so that case is kept here.
awaitable<void> run_member(group_member& member, awaitable<void> task) {
    member.started = true;
    if (!member.cancelled) co_await std::move(task);
}

}  // namespace

struct task_group::state {
    explicit state(const asio::any_io_executor& where) : executor(where), finished(where) {}

    asio::any_io_executor executor;
    condition finished;
    std::list<std::shared_ptr<group_member>> running;
    std::exception_ptr failure;
};

task_group::task_group(const asio::any_io_executor& executor) : state_(std::make_shared<state>(executor)) {}

task_group::~task_group() = default;

void task_group::spawn(awaitable<void> task) {
    auto member = std::make_shared<group_member>();
    const auto position = state_->running.insert(state_->running.end(), member);
    auto on_finish = [group = state_, position, member](const std::exception_ptr& failure) {
        if (failure && !group->failure && !is_cancellation(failure)) group->failure = failure;
        group->running.erase(position);
        group->finished.notify_all();
    };
    asio::co_spawn(state_->executor, run_member(*member, std::move(task)),
                   asio::bind_cancellation_slot(member->signal.slot(), std::move(on_finish)));
}

void task_group::cancel() {
    const std::vector members(state_->running.begin(), state_->running.end());
    for (const auto& member : members) {
        member->cancelled = true;
        if (!member->started) continue;
        // From outside the event loop, co_spawn would post a bare pointer into a signal that may be gone by then.
        asio::dispatch(state_->executor, [member] { member->signal.emit(asio::cancellation_type::terminal); });
    }
}

awaitable<void> task_group::join() {
    if (size() > 0) co_await on_failure(until_at_most(0), stop());
    if (state_->failure) std::rethrow_exception(std::exchange(state_->failure, nullptr));
}

awaitable<void> task_group::stop() {
    cancel();
    co_await join();
}

awaitable<void> task_group::until_at_most(std::size_t most) {
    while (size() > most) co_await state_->finished.wait();
}

std::size_t task_group::size() const {
    return state_->running.size();
}

}  // namespace whilst
