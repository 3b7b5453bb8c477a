#pragma once

#include "runtime/process/start_steps.hpp"
#include "runtime/sandbox/sandbox_rules.hpp"

#include <whilst/job.hpp>

#include <variant>

/// What the runtime and the keeper program say to each other.
///
/// The runtime starts one launcher, and sends it one end of a socket pair for each keeper that it wants. The launcher
/// forks a keeper on that socket, which runs one command. A job's keeper also listens on an address of its own, for
/// later agents and other terminals.
///
/// A keeper can outlive an upgrade, so `format` rises with any change that an older program would misread. This
/// program still follows the keepers of format 2.
namespace whilst::keeper {

inline constexpr int format = 3;

/// The launcher's socket, as it inherits it.
inline constexpr int launcher_socket = 3;
/// Sent to the launcher with a descriptor.
inline constexpr char launch_request = 'k';
/// Sent to the launcher when none of its keepers was left running, so that it can be waited for.
inline constexpr char quit_request = 'q';

/// The name on which a job's keeper listens.
inline std::string address_of(const std::string& job_id) {
    return "whilst/" + job_id;
}

/// A standby shell has a plain pipe and no input, so only a command that needs no more can use it.
inline bool has_plain_streams(const job_spec& spec) {
    return !spec.service && !spec.bash.interactive && spec.bash.notify_on.empty();
}

/// A `payload` is bytes that need not be text. It follows the JSON, which has the other members.
namespace msg {

// To the keeper.

/// Loads a shell ahead of its command.
struct prepare {
    std::string folder;
    std::optional<std::uint64_t> descriptor_limit;
    std::optional<sandbox_rules> sandbox{};
};
struct start {
    prepare setting;
    job_record job;
    queue_limits limits;
    std::string script;  ///< What bash evaluates.
    std::string state_folder;
    std::uint64_t max_log_bytes = 0;
    std::int64_t stall_after_ms = 0;
    std::vector<std::string> secrets;
};
/// Comes before `start` with a descriptor, twice for a helper process: its stdin, then its stdout.
struct descriptor {};
/// The sender is now the job's agent.
struct own {};
struct cancel {
    canceller by = canceller::user;
};
/// Everything is to outlive the owner.
struct release {};
/// The end is safe in a conversation, so the keeper can stop trying to store it.
struct forget {};
struct promote {
    job_record job;
    queue_limits limits;
};
struct read {
    std::optional<std::uint64_t> offset;
    std::uint64_t limit = 0;
};
struct type {
    std::string payload;
};

// From the keeper.

/// Answers `start`, or a new connection.
struct hello {
    int format = keeper::format;
    bool stopping = false;
    bool queued = false;
};
/// In place of `hello` or `reply`.
struct refused {
    std::string code;
    std::string message;
};
/// Answers `promote`, `read` and `type`, in order.
struct reply {
    std::optional<std::uint64_t> offset;
    std::optional<std::uint64_t> total;
    std::string payload;
};
struct notice {
    std::uint8_t what = 0;  ///< A `job_notice::kind`.
    std::string text;
    int number = 0;
};
struct ended {
    job_end end;
    std::string left_running;
    std::string storage_problem;
};

/// A queued job's shell has begun.
struct started {
    std::int64_t at = 0;
};

/// Of a type that this program does not know.
struct unknown {};

}  // namespace msg

using message = std::variant<msg::unknown, msg::prepare, msg::start, msg::descriptor, msg::own, msg::cancel,
                             msg::release, msg::forget, msg::promote, msg::read, msg::type, msg::hello, msg::refused,
                             msg::reply, msg::notice, msg::ended, msg::started>;

/// Two lengths, then JSON, then the payload.
std::string encode(const message& sent);
/// Takes the first message out of `received`, if it is all there. Throws `whilst::error` for nonsense.
std::optional<message> decode(std::string& received);

/// Both directions of a connection, without blocking.
struct stream {
    std::string received;
    std::string unsent;
    std::vector<store::descriptor> passed;  ///< Those that have come with `msg::descriptor`.

    /// Reads what has arrived. False once the other end has closed.
    bool receive(int socket);
    /// Sends what fits. If the other end has closed, `receive` will say so.
    void flush(int socket);
    void send(int socket, const message& sent);
};

}  // namespace whilst::keeper
