#include "runtime/async/readable.hpp"

#include "store/base/descriptor.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>

#include <fcntl.h>

namespace whilst {

namespace {

awaitable<void> watch_copy(store::descriptor copy) {
    asio::posix::stream_descriptor watched(co_await asio::this_coro::executor, copy.release());
    co_await watched.async_wait(asio::posix::descriptor_base::wait_read, asio::use_awaitable);
}

}  // namespace

awaitable<void> until_readable(int socket, std::optional<std::chrono::milliseconds> delay, clock& timer) {
    if (socket < 0) co_return co_await timer.sleep(delay.value());
    // With no descriptor to spare, the caller looks now and then, and its job goes on.
    constexpr std::chrono::milliseconds blind_wait(250);
    store::descriptor copy(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    if (!copy) co_return co_await timer.sleep(std::min(delay.value_or(blind_wait), blind_wait));
    if (!delay) co_return co_await watch_copy(std::move(copy));
    co_await first_of(watch_copy(std::move(copy)), timer.sleep(*delay));
}

}  // namespace whilst
