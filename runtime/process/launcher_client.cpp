#include "runtime/process/launcher_client.hpp"

#include "runtime/linux/system.hpp"
#include "runtime/process/keeper_image.hpp"
#include "runtime/process/protocol.hpp"

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
// Boost 1.81's other headers need this one first.
#include <boost/process/v2/error.hpp>
#include <boost/process/v2/process_handle.hpp>

#include <csignal>

#include <spawn.h>

#if !defined(BOOST_PROCESS_V2_PIDFD_OPEN)
#error "Without pidfds, Boost.Process would take the host's SIGCHLD"
#endif

namespace whilst {
namespace {

constexpr int image_descriptor = keeper::launcher_socket + 1;
// Longer than the launcher waits for its keepers.
constexpr auto launcher_patience = std::chrono::seconds(5);

/// A copy that the child's own numbering cannot overwrite.
store::descriptor out_of_the_way(const store::descriptor& original) {
    store::descriptor copy(::fcntl(original.get(), F_DUPFD_CLOEXEC, image_descriptor + 1));
    keeper::check_start(static_cast<bool>(copy), "copy a descriptor");
    return copy;
}

/// Empty if the system runs nothing from memory.
store::descriptor keeper_in_memory() {
    const auto file = os::program_in_memory("whilst-keeper");
    if (!file && errno == EACCES) return {};
    keeper::fill(file, keeper_image(), "load the keeper");
    return out_of_the_way(file);
}

std::string installed_keeper() {
    std::error_code missing;
    const auto folder = std::filesystem::read_symlink(os::own_program, missing).parent_path();
    for (const char* way : {"../libexec/whilst/whilst-keeper", "runtime/keeper/whilst-keeper"}) {
        if (exists(folder / way, missing)) return folder / way;
    }
    throw error(errc::shell_start_failed,
                "vm.memfd_noexec forbids running the keeper from memory, and it is not installed beside this program, "
                "as libexec/whilst/whilst-keeper");
}

// Process v2's own launchers copy the host's page tables or wait for its resolver thread; posix_spawn does neither.
// The child has its own session, default signals, and none of the host's descriptors.
pid_t spawn_launcher(const std::string& program, const store::descriptor& socket, const store::descriptor& image,
                     const std::vector<std::string>& environment) {
    std::vector<const char*> variables;
    variables.reserve(environment.size() + 1);
    for (const auto& variable : environment) variables.push_back(variable.c_str());
    variables.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    ::posix_spawn_file_actions_adddup2(&actions, socket.get(), keeper::launcher_socket);
    if (image) ::posix_spawn_file_actions_adddup2(&actions, image.get(), image_descriptor);
    ::posix_spawn_file_actions_addclosefrom_np(&actions, image_descriptor + 1);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
        ::posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
    }

    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t signals;
    ::sigemptyset(&signals);
    ::posix_spawnattr_setsigmask(&attributes, &signals);
    ::sigfillset(&signals);
    ::posix_spawnattr_setsigdefault(&attributes, &signals);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    pid_t pid = 0;
    const std::array<const char*, 2> arguments{"whilst-keeper", nullptr};
    const int failure =
        ::posix_spawn(&pid, program.c_str(), &actions, &attributes, const_cast<char* const*>(arguments.data()),
                      const_cast<char* const*>(variables.data()));
    ::posix_spawnattr_destroy(&attributes);
    ::posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    keeper::check_start(failure == 0, "start the keeper program");
    return pid;
}

// Newer Boost has the caller keep the exit status, and older Boost gives it to the handler.
template <typename Handle>
awaitable<void> reap(Handle& process) {
    boost::system::error_code ignored;  // A host that ignores SIGCHLD leaves no status to collect.
    [[maybe_unused]] boost::process::v2::native_exit_code_type status = boost::process::v2::detail::still_active;
    if constexpr (requires { process.async_wait(status, asio::use_awaitable); }) {
        co_await process.async_wait(status, asio::redirect_error(asio::use_awaitable, ignored));
    } else {
        co_await process.async_wait(asio::redirect_error(asio::use_awaitable, ignored));
    }
}

}  // namespace

struct launcher_client::child {
    asio::posix::stream_descriptor socket;
    boost::process::v2::process_handle process;
    /// The descriptor that `process` owns. Its id would not do, since a host that ignores SIGCHLD lets that be reused.
    int pinned = -1;

    /// Only until `process` has been reaped.
    void kill() const { os::signal_by_descriptor(pinned, SIGKILL); }

    /// False, with the cause in `errno`, if the launcher was not sent the keeper's end of a socket.
    bool ask_for_keeper(const store::descriptor& theirs) {
        return os::send_with_descriptor(socket.native_handle(), {&keeper::launch_request, 1}, theirs.get());
    }

    // Our child is only the launcher's stand-in, so killing it when either is frozen harms no job.
    awaitable<void> join(clock& timer) {
        boost::system::error_code ignored;
        socket.close(ignored);
        co_await alongside(reap(process), kill_after(timer));
    }

    awaitable<void> until_writable() {
        co_await socket.async_wait(asio::posix::descriptor_base::wait_write, asio::use_awaitable);
    }

    awaitable<void> kill_after(clock& timer) const {
        co_await timer.sleep(launcher_patience);
        kill();
    }
};

launcher_client::launcher_client(asio::any_io_executor executor, std::filesystem::path program,
                                 std::vector<std::string> environment, std::shared_ptr<clock> timer)
    : executor_(std::move(executor)),
      program_(std::move(program)),
      environment_(std::move(environment)),
      clock_(std::move(timer)) {}

launcher_client::~launcher_client() = default;

std::shared_ptr<launcher_client::child> launcher_client::start() const {
    if (!os::open_process(::getpid()) && (errno == ENOSYS || errno == EPERM))
        throw error(errc::shell_start_failed, os::lacking("pidfd_open"));
    auto [ours, theirs] = keeper::make_socket_pair(SOCK_SEQPACKET);
    const auto image = program_.empty() ? keeper_in_memory() : store::descriptor();
    std::string program = image ? os::path_of_descriptor(image_descriptor) : program_.native();
    if (program.empty()) program = installed_keeper();
    const pid_t pid = spawn_launcher(program, out_of_the_way(theirs), image, environment_);
    // Closing this first leaves room for the pidfd, however near the limit the host is.
    theirs = {};
    store::descriptor process = os::open_process(pid);
    keeper::check_start(static_cast<bool>(process), "watch the launcher");
    const int pinned = process.release();
    return std::make_shared<child>(child{{executor_, ours.release()}, {executor_, pid, pinned}, pinned});
}

awaitable<store::descriptor> launcher_client::launch() {
    auto ends = keeper::make_socket_pair(SOCK_STREAM);
    for (bool restarted = false;;) {
        if (!child_) child_ = start();
        const auto current = child_;
        if (current->ask_for_keeper(ends.second)) co_return std::move(ends.first);
        if (errno == EAGAIN) {
            const std::size_t first = co_await first_of(current->until_writable(), clock_->sleep(launcher_patience));
            if (first == 0) continue;
            if (child_ == current) abandon();
            throw error(errc::shell_start_failed, "the launcher does not answer");
        }
        keeper::check_start(!std::exchange(restarted, true) && (errno == EPIPE || errno == ECONNRESET),
                            "reach the launcher");
        child_.reset();
        co_await current->join(*clock_);
    }
}

store::descriptor launcher_client::try_launch() {
    try {
        auto ends = keeper::make_socket_pair(SOCK_STREAM);
        if (child_ && child_->ask_for_keeper(ends.second)) return std::move(ends.first);
    } catch (const error&) {
        // Whoever needs a keeper will meet the same failure, and report it.
    }
    return {};
}

bool launcher_client::is_running() const {
    return child_ && !os::has_hung_up(child_->socket.native_handle());
}

void launcher_client::abandon() {
    if (!child_) return;
    boost::system::error_code ignored;
    child_->socket.close(ignored);
    child_->kill();
    abandoned_.push_back(std::exchange(child_, nullptr));
}

awaitable<void> launcher_client::close(bool keepers_remain) {
    for (const auto& frozen : std::exchange(abandoned_, {})) co_await frozen->join(*clock_);
    const auto current = std::exchange(child_, nullptr);
    if (!current) co_return;
    if (!keepers_remain) ::send(current->socket.native_handle(), &keeper::quit_request, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
    co_await current->join(*clock_);
}

}  // namespace whilst
