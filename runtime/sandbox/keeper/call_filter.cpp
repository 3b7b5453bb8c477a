#include "runtime/sandbox/keeper/enforcement.hpp"

#include <cerrno>
#include <cstddef>

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

// The filter is a few dozen instructions. libseccomp would compile them afresh for each command, and grow every keeper.
namespace whilst::os {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
constexpr std::uint32_t own_architecture = AUDIT_ARCH_AARCH64;
#else
constexpr std::uint32_t own_architecture = 0;
#endif

using filter_code = std::vector<sock_filter>;

filter_code operator+(filter_code first, const filter_code& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

filter_code statement(std::uint16_t code, std::size_t value) {
    return {{code, 0, 0, static_cast<std::uint32_t>(value)}};
}

filter_code load(std::size_t offset) {
    return statement(BPF_LD | BPF_W | BPF_ABS, offset);
}

/// Its low half, which is all that the kernel reads of an `int`.
filter_code load_argument(std::size_t number, std::uint32_t mask = ~0U) {
    return load(offsetof(seccomp_data, args) + number * sizeof(std::uint64_t)) +
           statement(BPF_ALU | BPF_AND | BPF_K, mask);
}

filter_code answer(std::uint32_t action) {
    return statement(BPF_RET | BPF_K, action);
}

filter_code refuse(std::uint32_t cause) {
    return answer(SECCOMP_RET_ERRNO | cause);
}

/// `then` must end in an answer.
filter_code when(std::uint32_t value, const filter_code& then, std::uint16_t comparison = BPF_JEQ) {
    return filter_code{{static_cast<std::uint16_t>(BPF_JMP | comparison | BPF_K), 0,
                        static_cast<std::uint8_t>(then.size()), value}} +
           then;
}

filter_code socket_rules(int level) {
    const filter_code allow = answer(SECCOMP_RET_ALLOW);
    // A datagram can be sent to any path without a `connect`, where only Landlock could see it.
    const filter_code local = level >= socket_file_level ? allow
                                                         : load_argument(1, 0xF) + when(SOCK_STREAM, allow) +
                                                               when(SOCK_SEQPACKET, allow) + refuse(EACCES);
    // A link-local `bind` would undo an IPv6 socket's tie to the loopback device.
    const bool can_judge_files = level >= socket_file_level || can_take_descriptors();
    return when(SYS_socket, load_argument(0) + when(AF_UNIX, can_judge_files ? local : refuse(EACCES)) +
                                when(AF_NETLINK, allow) + when(AF_INET, answer(SECCOMP_RET_USER_NOTIF)) +
                                refuse(EAFNOSUPPORT)) +
           when(SYS_socketpair, load_argument(0) + when(AF_UNIX, local) + refuse(EAFNOSUPPORT)) +
           when(SYS_connect, answer(SECCOMP_RET_USER_NOTIF));
}

filter_code truncation_rules() {
    const auto without_truncation = [](std::size_t flags) {
        return load_argument(flags, O_TRUNC | O_ACCMODE) + when(O_TRUNC | O_RDONLY, refuse(EACCES)) +
               when(O_TRUNC | O_ACCMODE, refuse(EACCES)) + answer(SECCOMP_RET_ALLOW);
    };
    filter_code code = when(SYS_truncate, refuse(EACCES)) + when(SYS_openat2, refuse(ENOSYS)) +
                       when(SYS_openat, without_truncation(2));
#if defined(SYS_open)
    code = code + when(SYS_open, without_truncation(1));
#endif
    return code;
}

filter_code whole_filter(int level) {
    constexpr std::uint32_t first_x32_call = 0x4000'0000;
    filter_code code = load(offsetof(seccomp_data, arch)) +
                       filter_code{{BPF_JMP | BPF_JEQ | BPF_K, 1, 0, own_architecture}} + refuse(ENOSYS) +
                       load(offsetof(seccomp_data, nr)) + when(first_x32_call, refuse(ENOSYS), BPF_JGE);
    // io_uring makes sockets unseen, and keyrings hold credentials.
    for (const int call :
         {SYS_io_uring_setup, SYS_io_uring_enter, SYS_io_uring_register, SYS_keyctl, SYS_add_key, SYS_request_key}) {
        code = code + when(static_cast<std::uint32_t>(call), refuse(ENOSYS));
    }
    code = code + when(SYS_ioctl, load_argument(1) + when(TIOCSTI, refuse(EPERM)) + answer(SECCOMP_RET_ALLOW)) +
           socket_rules(level);
    if (level >= scoping_level) code = code + when(SYS_kill, answer(SECCOMP_RET_USER_NOTIF));
    return (level < truncation_level ? code + truncation_rules() : code) + answer(SECCOMP_RET_ALLOW);
}

}  // namespace

bool can_take_descriptors() {
    return ::syscall(SYS_pidfd_getfd, -1, 0, 0) < 0 && errno == EBADF;
}

store::descriptor install_call_filter(int landlock_level) {
    errno = ENOSYS;
    if (own_architecture == 0) return {};
    filter_code code = whole_filter(landlock_level);
    const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
    constexpr unsigned flags =
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    return store::descriptor(static_cast<int>(::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program)));
}

}  // namespace whilst::os
