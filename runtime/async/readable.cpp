#include "runtime/async/readable.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>

#include <fcntl.h>

namespace whilst {

awaitable<void> until_readable(int socket) {
    asio::posix::stream_descriptor watched(co_await asio::this_coro::executor, ::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    co_await watched.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable);
}

awaitable<void> until_readable(int socket, std::optional<std::chrono::milliseconds> delay, clock& timer) {
    if (socket < 0) co_return co_await timer.sleep(delay.value());
    if (!delay) co_return co_await until_readable(socket);
    co_await first_of(until_readable(socket), timer.sleep(*delay));
}

}  // namespace whilst
