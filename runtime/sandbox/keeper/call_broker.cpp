#include "runtime/sandbox/keeper/call_broker.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/sandbox/keeper/enforcement.hpp"
#include "store/base/paths.hpp"

#include <array>
#include <csignal>
#include <cstring>
#include <limits>

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/un.h>

namespace whilst::os {
namespace {

// On loopback, only a server whose backlog is full takes longer.
constexpr int connect_patience_ms = 200;

std::string proc_path(const seccomp_notif& call, std::string_view rest) {
    return "/proc/" + std::to_string(call.pid) + '/' + std::string(rest);
}

/// The caller's own socket, which it may have made in any of its threads.
descriptor socket_of_caller(const seccomp_notif& call) {
    std::array<char, 512> status{};
    const descriptor file(::open(proc_path(call, "status").c_str(), O_RDONLY | O_CLOEXEC));
    const char* line =
        ::read(file.get(), status.data(), status.size() - 1) > 0 ? std::strstr(status.data(), "\nTgid:") : nullptr;
    if (line == nullptr) return {};
    const descriptor process = open_process(static_cast<pid_t>(std::strtol(line + 6, nullptr, 10)));
    return descriptor(
        static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), static_cast<int>(call.data.args[0]), 0)));
}

int connect_briefly(int socket, const void* address, socklen_t size) {
    const int flags = ::fcntl(socket, F_GETFL);
    ::fcntl(socket, F_SETFL, flags | O_NONBLOCK);
    int cause = ::connect(socket, static_cast<const sockaddr*>(address), size) == 0 ? 0 : errno;
    if (cause == EINPROGRESS && (flags & O_NONBLOCK) == 0) {
        pollfd made{socket, POLLOUT};
        socklen_t length = sizeof cause;
        cause = ETIMEDOUT;
        if (::poll(&made, 1, connect_patience_ms) > 0) ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &cause, &length);
    }
    ::fcntl(socket, F_SETFL, flags);
    return cause;
}

/// Empty for the loopback network.
std::string outside_address(const sockaddr_storage& address) {
    sockaddr_in target{};
    std::memcpy(&target, &address, sizeof target);
    const std::uint32_t host = ntohl(target.sin_addr.s_addr);
    if (address.ss_family != AF_INET || host >> 24U == IN_LOOPBACKNET || host == INADDR_ANY) return {};
    std::array<char, INET_ADDRSTRLEN> text{};
    return std::string(::inet_ntop(AF_INET, &target.sin_addr, text.data(), text.size())) + ':' +
           std::to_string(ntohs(target.sin_port));
}

/// Whether `process` descends from another keeper of our launcher, all of whose commands are confined.
bool is_of_another_command(pid_t process) {
    constexpr int deepest = 256;
    const pid_t launcher = ::getppid();
    std::error_code gone;
    // A keeper whose launcher has died has a stranger for its parent.
    if (!std::filesystem::equivalent("/proc/" + std::to_string(launcher) + "/exe", own_program, gone)) return false;
    pid_t ancestor = facts_of(process).parent;
    for (int depth = 0; depth < deepest && ancestor > 1 && ancestor != ::getpid(); ++depth) {
        ancestor = facts_of(ancestor).parent;
        if (ancestor == launcher) return true;
    }
    return false;
}

}  // namespace

void call_broker::serve(short events) {
    if ((events & POLLIN) == 0) {
        listener_ = {};
        return;
    }
    seccomp_notif call{};
    if (::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call) < 0) return;
    const int outcome = call.data.nr == SYS_socket ? make_socket(call)
                        : call.data.nr == SYS_kill ? send_signal(call)
                                                   : connect(call);
    if (outcome == answered) return;
    seccomp_notif_resp response{.id = call.id};
    if (outcome == left_to_kernel) {
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    } else {
        response.error = -outcome;
    }
    ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response);
}

// Landlock keeps a command's signals to itself, but it may need to stop a server that an earlier one started. A scope
// that all commands shared would cost them either their mounts or their moves between folders.
int call_broker::send_signal(const seccomp_notif& call) {
    const auto target = static_cast<pid_t>(call.data.args[0]);
    const auto number = static_cast<int>(call.data.args[1]);
    if (target == std::numeric_limits<pid_t>::min() || std::abs(target) <= 1) return left_to_kernel;
    const descriptor pinned = open_process(std::abs(target));
    if (!pinned || !is_of_another_command(std::abs(target))) return left_to_kernel;
    const long sent =
        target > 0 ? ::syscall(SYS_pidfd_send_signal, pinned.get(), number, nullptr, 0) : ::kill(target, number);
    return sent == 0 ? 0 : errno;
}

int call_broker::make_socket(const seccomp_notif& call) const {
    const auto type = static_cast<int>(call.data.args[1]);
    const auto protocol = static_cast<int>(call.data.args[2]);
    const int kind = type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC);
    const bool is_tcp = kind == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP);
    const bool is_udp = kind == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP);
    if (!is_tcp && !is_udp) return EPROTONOSUPPORT;
    const descriptor made(::socket(AF_INET, type | SOCK_CLOEXEC, protocol));
    if (!made || ::setsockopt(made.get(), SOL_SOCKET, SO_BINDTODEVICE, "lo", 2) < 0) return errno;
    // IP_PKTINFO would override the tie. Programs can still use it to ask about interfaces.
    if (is_udp) ::shutdown(made.get(), SHUT_RDWR);
    const seccomp_notif_addfd gift{.id = call.id,
                                   .flags = SECCOMP_ADDFD_FLAG_SEND,
                                   .srcfd = static_cast<std::uint32_t>(made.get()),
                                   .newfd_flags = (type & SOCK_CLOEXEC) != 0 ? std::uint32_t{O_CLOEXEC} : 0};
    return ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ADDFD, &gift) >= 0 ? answered : errno;
}

int call_broker::connect(const seccomp_notif& call) {
    // One byte is spare, so that a path ends.
    sockaddr_storage address{};
    const auto size = static_cast<socklen_t>(std::min<std::uint64_t>(call.data.args[2] & ~0U, sizeof address - 1));
    const iovec ours{&address, size};
    const iovec theirs{reinterpret_cast<void*>(call.data.args[1]), size};  // NOLINT(performance-no-int-to-ptr)
    const bool is_read = ::process_vm_readv(static_cast<pid_t>(call.pid), &ours, 1, &theirs, 1, 0) == size;
    if (std::string outside = outside_address(address); is_read && !outside.empty()) {
        refused_ = std::move(outside);
        return ENETUNREACH;
    }
    if (rules_.landlock_level >= socket_file_level || !can_take_descriptors()) return left_to_kernel;

    // The caller could change the address or the descriptor after any look at them, so the call is made from here.
    const descriptor socket = socket_of_caller(call);
    if (!is_read || !socket || ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) < 0) return EACCES;
    if (address.ss_family != AF_UNIX) return connect_briefly(socket.get(), &address, size);
    return connect_to_file(call, socket.get(),
                           reinterpret_cast<const char*>(&address) + offsetof(sockaddr_un, sun_path));
}

int call_broker::connect_to_file(const seccomp_notif& call, int socket, const char* name) {
    if (*name == '\0') return EPERM;
    const descriptor file(
        ::open(proc_path(call, (*name == '/' ? "root" : "cwd/") + std::string(name)).c_str(), O_PATH | O_CLOEXEC));
    if (!file) return errno;
    const std::string pinned = path_of_descriptor(file.get());
    std::error_code unknown;
    if (const std::string real = std::filesystem::read_symlink(pinned, unknown); !lies_in_any(real, rules_.sockets)) {
        refused_ = real;
        return EACCES;
    }
    sockaddr_un address{.sun_family = AF_UNIX};
    pinned.copy(&address.sun_path[0], sizeof address.sun_path - 1);
    return connect_briefly(socket, &address, sizeof address);
}

}  // namespace whilst::os
