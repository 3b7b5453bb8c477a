#include "runtime/linux/system.hpp"

#include <whilst/error.hpp>

#include <cerrno>
#include <cstddef>
#include <cstring>

#include <fcntl.h>
#include <linux/landlock.h>
#include <linux/openat2.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

namespace whilst::os {
namespace {

struct abstract_address {
    explicit abstract_address(std::string_view text) {
        const std::size_t length = text.copy(&name.sun_path[1], sizeof name.sun_path - 1);
        size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    }

    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }

    sockaddr_un name{.sun_family = AF_UNIX};
    socklen_t size = 0;
};

descriptor new_socket() {
    return descriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

// An abstract address has no permissions, so both ends check who is at the other.
descriptor if_same_user(descriptor socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    const bool is_known = ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0;
    return is_known && peer.uid == ::geteuid() ? std::move(socket) : descriptor();
}

descriptor open_resolving_no_links(const char* name, int flags, unsigned mode) {
    open_how how{.flags = static_cast<unsigned>(flags | O_CLOEXEC), .mode = mode, .resolve = RESOLVE_NO_SYMLINKS};
    return descriptor(static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, name, &how, sizeof how)));
}

// `vm.memfd_noexec` wants to be told whether the file will be run. Linux before 6.3 knows neither it nor the flags.
descriptor create_in_memory(const char* purpose, unsigned use) {
    descriptor made(::memfd_create(purpose, MFD_CLOEXEC | use));
    return made || errno != EINVAL ? std::move(made) : descriptor(::memfd_create(purpose, MFD_CLOEXEC));
}

descriptor watch_for(std::uint32_t events, std::span<const int> watched) {
    descriptor watcher(::epoll_create1(EPOLL_CLOEXEC));
    epoll_event wanted{.events = events};
    for (const int one : watched) {
        if (::epoll_ctl(watcher.get(), EPOLL_CTL_ADD, one, &wanted) < 0) return {};
    }
    return watcher;
}

}  // namespace

descriptor open_without_links(const std::filesystem::path& name, int flags, unsigned mode) {
    descriptor opened = open_resolving_no_links(name.c_str(), flags, mode);
    if (opened || (errno != ENOSYS && errno != EPERM)) return opened;
    // A container's filter may answer a call that it does not know with EPERM.
    const int cause = errno;
    if (!open_resolving_no_links("/", O_PATH, 0)) throw error(errc::storage_error, lacking("openat2"));
    errno = cause;
    return {};
}

bool is_same_file(int file, const std::filesystem::path& name) {
    struct stat ours {};
    struct stat named {};
    return ::fstat(file, &ours) == 0 && ::lstat(name.c_str(), &named) == 0 && ours.st_dev == named.st_dev &&
           ours.st_ino == named.st_ino;
}

folder_stream::folder_stream(descriptor folder) : stream_(folder ? ::fdopendir(folder.get()) : nullptr, ::closedir) {
    if (stream_) folder.release();
}

const dirent* folder_stream::next() {
    while (const dirent* entry = stream_ ? ::readdir(stream_.get()) : nullptr) {
        if (const std::string_view name = &entry->d_name[0]; name != "." && name != "..") return entry;
    }
    return nullptr;
}

std::optional<std::string> read_at(int file, std::uint64_t offset, std::size_t size) {
    std::string bytes(size, '\0');
    std::size_t have = 0;
    for (ssize_t got = 1; got > 0 && have < size; have += static_cast<std::size_t>(got)) {
        got = ::pread(file, &bytes[have], size - have, static_cast<off_t>(offset + have));
        if (got < 0) return std::nullopt;
    }
    bytes.resize(have);
    return bytes;
}

std::string read_rest(int file) {
    std::string text;
    std::array<char, 1024> buffer{};
    for (ssize_t got = 0; (got = ::read(file, buffer.data(), buffer.size())) > 0;)
        text.append(buffer.data(), static_cast<std::size_t>(got));
    return text;
}

descriptor file_in_memory(const char* purpose) {
    constexpr unsigned no_exec = 0x8;  // MFD_NOEXEC_SEAL
    return create_in_memory(purpose, no_exec);
}

descriptor program_in_memory(const char* purpose) {
    constexpr unsigned exec = 0x10;  // MFD_EXEC
    return create_in_memory(purpose, exec);
}

std::string lacking(std::string_view call) {
    return "this system lacks the call " + std::string(call) +
           ": whilst needs Linux 5.9 or later, and a container or sandbox that lets that call through";
}

std::string path_of_descriptor(int number) {
    return "/proc/self/fd/" + std::to_string(number);
}

void close_descriptors_from(int lowest) {
    ::close_range(static_cast<unsigned>(lowest), ~0U, 0);
}

descriptor watch_readiness(int watched, bool for_writing) {
    return watch_for(for_writing ? EPOLLOUT : EPOLLIN, {&watched, 1});
}

bool send_with_descriptor(int socket, std::string_view bytes, int passed) {
    iovec data{const_cast<char*>(bytes.data()), bytes.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof passed)> control{};
    msghdr message{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = passed < 0 ? 0 : control.size()};
    if (cmsghdr* header = CMSG_FIRSTHDR(&message)) {
        header->cmsg_len = CMSG_LEN(sizeof passed);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), &passed, sizeof passed);
    }
    return ::sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

descriptor receive_with_descriptor(int socket, std::string& bytes, int flags) {
    std::array<char, largest_piece> buffer;  // NOLINT(*-member-init): filled by recvmsg
    iovec data{buffer.data(), buffer.size()};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
    msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = control.size()};
    errno = 0;
    const auto got = ::recvmsg(socket, &message, MSG_CMSG_CLOEXEC | flags);
    bytes.assign(buffer.data(), got > 0 ? static_cast<std::size_t>(got) : 0);
    int passed = -1;
    if (const cmsghdr* header = got > 0 ? CMSG_FIRSTHDR(&message) : nullptr)
        std::memcpy(&passed, CMSG_DATA(header), sizeof passed);
    return descriptor(passed);
}

int landlock_level() {
    return std::max(
        0, static_cast<int>(::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION)));
}

descriptor watch_hang_ups(std::span<const int> sockets) {
    return watch_for(EPOLLRDHUP, sockets);
}

bool lock_byte(int file, std::uint64_t offset) {
    struct flock byte = {.l_type = F_WRLCK, .l_start = static_cast<off_t>(offset), .l_len = 1};
    return ::fcntl(file, F_OFD_SETLK, &byte) == 0;
}

std::optional<std::uint64_t> locked_byte(int file, std::uint64_t offset, std::uint64_t count) {
    struct flock range = {.l_type = F_WRLCK, .l_start = static_cast<off_t>(offset), .l_len = static_cast<off_t>(count)};
    if (::fcntl(file, F_OFD_GETLK, &range) < 0 || range.l_type == F_UNLCK) return std::nullopt;
    return static_cast<std::uint64_t>(range.l_start);
}

descriptor listen_on(std::string_view name, int backlog) {
    const abstract_address address(name);
    descriptor socket = new_socket();
    const bool listens =
        socket && ::bind(socket.get(), address.get(), address.size) == 0 && ::listen(socket.get(), backlog) == 0;
    return listens ? std::move(socket) : descriptor();
}

descriptor connect_to(std::string_view name) {
    const abstract_address address(name);
    descriptor socket = new_socket();
    if (!socket || ::connect(socket.get(), address.get(), address.size) < 0) return {};
    return if_same_user(std::move(socket));
}

descriptor accept_from(int listener) {
    return if_same_user(descriptor(::accept4(listener, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)));
}

bool has_hung_up(int socket) {
    pollfd state{socket, POLLRDHUP};
    return ::poll(&state, 1, 0) > 0;
}

}  // namespace whilst::os
