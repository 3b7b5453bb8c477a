#include "output.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <climits>
#include <fmt/format.h>

#include <utility>

#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace whilst::cli {
namespace {

bool has_room(int descriptor) {
    pollfd writable{.fd = descriptor, .events = POLLOUT};
    return ::poll(&writable, 1, 0) > 0;
}

// Asio sets O_NONBLOCK on what it waits for, so it is given an epoll set of our own that holds the descriptor.
awaitable<void> wait_for_room(int descriptor) {
    const auto executor = co_await asio::this_coro::executor;
    asio::posix::stream_descriptor watcher(executor, ::epoll_create1(EPOLL_CLOEXEC));
    epoll_event writable{};
    writable.events = EPOLLOUT;
    if (::epoll_ctl(watcher.native_handle(), EPOLL_CTL_ADD, descriptor, &writable) == 0) {
        co_await watcher.async_wait(asio::posix::stream_descriptor::wait_read, asio::use_awaitable);
    } else {
        // A regular file cannot be watched, and always has room.
        co_await yield();
    }
}

}  // namespace

output::output(const asio::any_io_executor& executor, int descriptor)
    : descriptor_(descriptor), is_terminal_(::isatty(descriptor) != 0), writers_(executor) {}

void output::write(std::string_view bytes) {
    if (failure_) return;
    if (backlog_.size() >= backlog_limit) {
        dropped_ += bytes.size();
        return;
    }
    const bool has_writer = !backlog_.empty();
    backlog_ += bytes;
    if (has_writer) return;
    write_what_fits();
    if (!backlog_.empty()) writers_.spawn(drain());
}

awaitable<void> output::drain() {
    while (!backlog_.empty()) {
        co_await wait_for_room(descriptor_);
        write_what_fits();
    }
}

awaitable<void> output::close() {
    write_what_fits();
    writers_.cancel();
    co_await writers_.join();
}

bool output::is_same_terminal(const output& other) const {
    struct stat ours {};
    struct stat theirs {};
    return is_terminal_ && ::fstat(descriptor_, &ours) == 0 && ::fstat(other.descriptor_, &theirs) == 0 &&
           ours.st_rdev == theirs.st_rdev;
}

std::size_t output::columns() const {
    winsize size{};
    return ::ioctl(descriptor_, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}

void output::write_what_fits() {
    std::string_view rest = backlog_;
    while (!rest.empty() && !failure_ && has_room(descriptor_)) {
        // A pipe that has room takes this much without blocking.
        const auto written = ::write(descriptor_, rest.data(), std::min<std::size_t>(rest.size(), PIPE_BUF));
        if (written >= 0) {
            rest.remove_prefix(static_cast<std::size_t>(written));
        } else if (errno == EAGAIN || errno == EINTR) {
            break;
        } else {
            failure_.assign(errno, std::generic_category());
        }
    }
    backlog_.erase(0, failure_ ? backlog_.size() : backlog_.size() - rest.size());
    if (dropped_ > 0 && !failure_ && backlog_.size() < backlog_limit) {
        backlog_ += fmt::format("\n[{} bytes were dropped: the reader fell behind]\n", std::exchange(dropped_, 0));
    }
}

}  // namespace whilst::cli
