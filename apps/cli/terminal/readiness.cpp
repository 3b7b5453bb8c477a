#include "apps/cli/terminal/readiness.hpp"

#include "runtime/linux/system.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>

#include <poll.h>

namespace whilst::cli {

bool is_ready(int descriptor, ready_to what) {
    pollfd watched{.fd = descriptor, .events = static_cast<short>(what == ready_to::read ? POLLIN : POLLOUT)};
    return ::poll(&watched, 1, 0) > 0;
}

awaitable<void> until_ready(int descriptor, ready_to what) {
    auto watcher = os::watch_readiness(descriptor, what == ready_to::write);
    // A regular file cannot be watched, and is always ready.
    if (!watcher) co_return co_await yield();
    asio::posix::stream_descriptor watched(co_await asio::this_coro::executor, watcher.release());
    co_await watched.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
}

}  // namespace whilst::cli
