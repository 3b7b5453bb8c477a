#include "apps/cli/terminal/input.hpp"

#include "apps/cli/terminal/exit_status.hpp"
#include "runtime/linux/system.hpp"
#include "store/base/encoding.hpp"
#include "store/base/strings.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <fmt/format.h>

#include <poll.h>
#include <unistd.h>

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

bool append_if_ready(std::string& bytes, int descriptor, std::string_view name, std::size_t limit_mib) {
    const auto piece = read_if_ready(descriptor, name);
    if (!piece) return true;
    bytes += *piece;
    if (bytes.size() > limit_mib << 20U) throw usage_error(fmt::format("{} is over {} MiB", name, limit_mib));
    return !piece->empty();
}

std::string as_text(std::string_view bytes, std::string_view name) {
    try {
        std::string decoded = text::decode_file(bytes, name);
        if (decoded.find('\0') == std::string::npos) return decoded;
    } catch (const error& failure) {
        throw usage_error(failure.what());
    }
    throw usage_error(fmt::format("{} is binary, or UTF-16 without its mark: save it as UTF-8", name));
}

std::string read_text(int descriptor, std::string_view name, std::size_t limit_mib) {
    std::string text;
    pollfd readable{.fd = descriptor, .events = POLLIN};
    while (append_if_ready(text, descriptor, name, limit_mib)) ::poll(&readable, 1, -1);
    return as_text(text, name);
}

std::optional<std::string> read_if_ready(int descriptor, std::string_view name) {
    if (!is_ready(descriptor, ready_to::read)) return std::nullopt;
    std::array<char, 16384> piece{};
    const auto size = ::read(descriptor, piece.data(), piece.size());
    if (size >= 0) return std::string(piece.data(), static_cast<std::size_t>(size));
    if (errno == EAGAIN || errno == EINTR) return std::nullopt;
    throw usage_error(fmt::format("cannot read {}: {}", name, std::generic_category().message(errno)));
}

std::string_view trimmed(std::string_view text) {
    constexpr std::array<std::string_view, 5> spaces{" ", "\t", "\r", "\n", "\u00A0"};
    for (std::size_t before = 0; before != text.size();) {
        before = text.size();
        for (const auto space : spaces) {
            if (text.starts_with(space)) text.remove_prefix(space.size());
            if (text.ends_with(space)) text.remove_suffix(space.size());
        }
    }
    return text;
}

std::string typed_id(std::string_view text) {
    return text::lower_case(trimmed(text));
}

}  // namespace whilst::cli
