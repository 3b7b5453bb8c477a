#include "terminal/readiness.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <poll.h>
#include <sys/epoll.h>

namespace whilst::cli {

bool is_ready(int descriptor, ready_to what) {
    pollfd watched{.fd = descriptor, .events = static_cast<short>(what == ready_to::read ? POLLIN : POLLOUT)};
    return ::poll(&watched, 1, 0) > 0;
}

// Asio sets O_NONBLOCK on what it waits for, so it is given an epoll set of our own that holds the descriptor.
awaitable<void> until_ready(int descriptor, ready_to what) {
    const auto executor = co_await asio::this_coro::executor;
    asio::posix::stream_descriptor watcher(executor, ::epoll_create1(EPOLL_CLOEXEC));
    epoll_event watched{};
    watched.events = what == ready_to::read ? EPOLLIN : EPOLLOUT;
    if (::epoll_ctl(watcher.native_handle(), EPOLL_CTL_ADD, descriptor, &watched) == 0) {
        co_await watcher.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
    } else {
        // A regular file cannot be watched, and is always ready.
        co_await yield();
    }
}

}  // namespace whilst::cli
