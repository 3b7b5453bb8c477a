#pragma once

#include "store/base/descriptor.hpp"

#include <whilst/error.hpp>

#include <array>
#include <system_error>

#include <fcntl.h>
#include <sys/socket.h>

/// Steps in starting a process, for the host and the keeper alike. Those that fail throw `shell_start_failed`.
namespace whilst::keeper {

/// Words for the failure that is in `errno`.
inline std::string start_failure(std::string_view action) {
    const std::string cause = errno == EAGAIN
                                  ? "there are too many processes (see `ulimit -u`, or the cgroup's pids.max)"
                                  : std::generic_category().message(errno);
    return "cannot " + std::string(action) + ": " + cause;
}

inline void check_start(bool succeeded, std::string_view action) {
    if (!succeeded) throw error(errc::shell_start_failed, start_failure(action));
}

using descriptor_pair = std::pair<store::descriptor, store::descriptor>;

/// The end to read from comes first.
inline descriptor_pair make_pipe(int flags = 0) {
    std::array<int, 2> ends{};
    check_start(::pipe2(ends.data(), O_CLOEXEC | flags) == 0, "make a pipe");
    return {store::descriptor(ends[0]), store::descriptor(ends[1])};
}

inline descriptor_pair make_socket_pair(int type) {
    std::array<int, 2> ends{};
    check_start(::socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) == 0, "make a socket");
    return {store::descriptor(ends[0]), store::descriptor(ends[1])};
}

/// Writes a new file in memory. If `file` is empty, the failure to make it is thrown.
inline void fill(const store::descriptor& file, std::string_view bytes, std::string_view action) {
    if (file) errno = EFBIG;  // What a short write means, though it sets no errno.
    check_start(file && ::pwrite(file.get(), bytes.data(), bytes.size(), 0) == std::ssize(bytes), action);
}

}  // namespace whilst::keeper
