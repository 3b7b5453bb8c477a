#include "apps/cli/terminal/output.hpp"

#include "apps/cli/terminal/input.hpp"

#include <climits>
#include <fmt/format.h>

#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace whilst::cli {

output::output(const asio::any_io_executor& executor, int descriptor)
    : descriptor_(descriptor), is_terminal_(::isatty(descriptor) != 0), writers_(executor) {}

void output::write(std::string_view bytes) {
    if (backlog_.size() < backlog_limit) {
        write_always(bytes);
    } else {
        dropped_ += bytes.size();
    }
}

void output::write_always(std::string_view bytes) {
    if (failure_) return;
    const bool has_writer = !backlog_.empty();
    backlog_ += bytes;
    if (has_writer) return;
    write_what_fits();
    if (!backlog_.empty()) writers_.spawn(drain());
}

awaitable<void> output::drain() {
    while (!backlog_.empty()) {
        co_await until_ready(descriptor_, ready_to::write);
        write_what_fits();
    }
}

awaitable<void> output::close() {
    write_what_fits();
    co_await writers_.stop();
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
    while (!rest.empty() && !failure_ && is_ready(descriptor_, ready_to::write)) {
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
