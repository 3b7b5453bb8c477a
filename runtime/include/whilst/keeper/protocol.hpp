#pragma once

#include <whilst/store/fields.hpp>
#include <whilst/store/files.hpp>

#include <boost/json/serialize.hpp>

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <system_error>

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/// What the runtime and the keeper program say to each other. Hosts have no use for it.
///
/// The runtime starts one launcher, and sends it one end of a socket pair for each keeper that it wants. The launcher
/// forks a keeper on that socket, which runs one command at a time. A job's keeper also listens on an address of its
/// own, for later agents and other terminals.
///
///     to the keeper                              from the keeper
///     prepare  workspace, descriptor_limit       hello    format, pid, born_by, stopping; answers start or a
///     start    those, job, limits, secrets,               new connection
///              in_burst, hold_ms; a filter's     refused  code, message; in place of hello or reply
///              stdin is the payload              reply    answers promote, read and type, in order
///     go       the hold need last no longer      notice   what, text, number
///     own      this peer is now the agent        ended    the job's end
///     cancel                                     idle     it will take another start
///     release  let everything outlive the owner  begun    a held command has reached its first line
///     promote  job
///     read     offset, limit
///     type     the payload
///     forget   stop trying to store the end
///
/// A keeper can outlive an upgrade, so `format` rises with any change that an older one would misread.
namespace whilst::keeper {

inline constexpr int format = 1;

/// The launcher's socket, as it inherits it.
inline constexpr int launcher_socket = 3;
/// Sent to the launcher with a descriptor.
inline constexpr char launch_request = 'k';
/// Sent to the launcher when none of its keepers was left running, so that it can be waited for.
inline constexpr char quit_request = 'q';

struct frame {
    boost::json::object fields;
    std::string payload;  ///< Bytes that need not be text.

    std::string type() const { return store::field<std::string>(fields, "type"); }
};

/// The two lengths, then the JSON, then the payload.
inline std::string encode(const boost::json::object& fields, std::string_view payload = {}) {
    const std::string text = boost::json::serialize(fields);
    const std::array sizes{static_cast<std::uint32_t>(text.size()), static_cast<std::uint32_t>(payload.size())};
    return std::string(reinterpret_cast<const char*>(sizes.data()), sizeof sizes).append(text).append(payload);
}

/// Takes the first frame out of `received`, if it is all there.
inline std::optional<frame> decode(std::string& received) {
    constexpr std::size_t largest = std::size_t{256} << 20;
    std::array<std::uint32_t, 2> sizes{};
    if (received.size() < sizeof sizes) return std::nullopt;
    std::memcpy(sizes.data(), received.data(), sizeof sizes);
    const std::size_t size = sizeof sizes + sizes[0] + sizes[1];
    if (size > largest) throw error(errc::damaged_file, "a keeper message is too large");
    if (received.size() < size) return std::nullopt;
    frame next{store::parse_object(std::string_view(received).substr(sizeof sizes, sizes[0])),
               received.substr(sizeof sizes + sizes[0], sizes[1])};
    received = received.substr(size);
    return next;
}

inline boost::json::object refusal(std::string_view code, std::string_view message) {
    return {{"type", "refused"}, {"code", code}, {"message", message}};
}

/// Why a step of a start has just failed.
inline std::string start_failure(std::string_view action) {
    const std::string cause = errno == EAGAIN
                                  ? "there are too many processes (see `ulimit -u`, or the cgroup's pids.max)"
                                  : std::generic_category().message(errno);
    return "cannot " + std::string(action) + ": " + cause;
}

/// Throws `shell_start_failed`, with the cause that is in `errno`, unless this step of a start `succeeded`.
inline void check_start(bool succeeded, std::string_view action) {
    if (!succeeded) throw error(errc::shell_start_failed, start_failure(action));
}

/// A job's address is abstract: it costs no file, and outlasts the deletion of `.whilst/`.
struct address {
    explicit address(const std::string& job_id) {
        const std::size_t length = ("whilst/" + job_id).copy(&name.sun_path[1], sizeof name.sun_path - 1);
        size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    }
    const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }

    sockaddr_un name{.sun_family = AF_UNIX};
    socklen_t size = 0;
};

/// An abstract address has no permissions, so both ends check who is at the other.
inline bool is_same_user(int socket) {
    ucred peer{};
    socklen_t size = sizeof peer;
    return ::getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == ::geteuid();
}

/// Whether the other end is still there, and has sent nothing.
inline bool is_silent(int socket) {
    pollfd state{socket, POLLIN};
    return ::poll(&state, 1, 0) == 0;
}

/// Both directions of a connection, without blocking.
struct stream {
    std::string received;
    std::string unsent;

    /// Reads what has arrived. False once the other end has closed.
    bool receive(int socket) {
        std::array<char, 4096> buffer;  // NOLINT(*-member-init): filled by recv
        for (int round = 0; round < 64; ++round) {
            const auto got = ::recv(socket, buffer.data(), buffer.size(), MSG_DONTWAIT);
            if (got <= 0) return got < 0 && errno == EAGAIN;
            received.append(buffer.data(), static_cast<std::size_t>(got));
            if (static_cast<std::size_t>(got) < buffer.size()) break;
        }
        return true;
    }

    /// Sends what fits. If the other end has closed, `receive` will say so.
    void flush(int socket) {
        if (unsent.empty()) return;
        const auto sent = ::send(socket, unsent.data(), unsent.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
        if (sent >= 0) unsent = unsent.substr(static_cast<std::size_t>(sent));
        if (sent < 0 && errno != EAGAIN) unsent.clear();
    }
};

}  // namespace whilst::keeper
