#include "runtime/process/keeper/launcher.hpp"

#include "runtime/process/keeper/instant.hpp"
#include "runtime/process/keeper/socket_channel.hpp"

#include <unordered_set>

#include <sys/resource.h>
#include <sys/wait.h>

namespace whilst::keeper {
namespace {

// How long keepers that should be exiting may keep a closing host waiting.
constexpr auto quit_patience = std::chrono::seconds(4);
// Waiting for any child looks at every one, which is too slow to do for each exit among thousands.
constexpr std::size_t few_keepers = 256;
constexpr auto search_delay_per_keeper = std::chrono::microseconds(100);

void limit_descriptors(const msg::prepare& setting) {
    rlimit limit{};
    if (!setting.descriptor_limit || ::getrlimit(RLIMIT_NOFILE, &limit) < 0) return;
    limit.rlim_cur = std::min<rlim_t>(*setting.descriptor_limit, limit.rlim_max);
    ::setrlimit(RLIMIT_NOFILE, &limit);
}

std::unique_ptr<shell> load_ahead(const msg::prepare& setting) {
    try {
        limit_descriptors(setting);
        return shell::can_load_ahead() ? std::make_unique<shell>(job_spec{}, setting) : nullptr;
    } catch (const error&) {
        // The command will try again, and report the failure.
        return nullptr;
    }
}

bool is_told_to_stop(const os::signal_reader& signals) {
    while (const int signal = signals.next()) {
        if (asks_to_stop(signal)) return true;
    }
    return false;
}

/// The life of a keeper: it stands by, perhaps with a shell loaded, until `owner` sends its one command.
void stand_by(peer owner, const os::signal_reader& signals) {
    std::unique_ptr<shell> standby;
    for (;;) {
        while (auto order = decode(owner.stream.received)) {
            // An owner that has given up waiting has told its caller that nothing ran.
            if (os::has_hung_up(owner.socket.get())) return;
            if (const auto* setting = std::get_if<msg::prepare>(&*order)) standby = load_ahead(*setting);
            if (auto* start = std::get_if<msg::start>(&*order)) {
                limit_descriptors(start->setting);
                return keep(std::move(owner), std::move(*start), std::move(standby), signals);
            }
        }
        // bash may ask a name service about its user whilst it loads.
        const int calls = standby ? standby->calls_to_serve() : -1;
        std::array<pollfd, 3> watched{{owner.to_poll(), {signals.number(), POLLIN}, {calls, POLLIN}}};
        ::poll(watched.data(), watched.size(), -1);
        if (watched[2].revents != 0) standby->serve_calls(watched[2].revents);
        if (watched[1].revents != 0 && is_told_to_stop(signals)) return;
        if (watched[1].revents != 0 && standby && !standby->is_alive()) standby.reset();
        if (watched[0].revents != 0 && !owner.stream.receive(owner.socket.get())) return;
    }
}

class launcher {
public:
    launcher(store::descriptor host, store::descriptor staying)
        : host_(std::move(host)), staying_(std::move(staying)) {}

    void run() {
        while (host_ || !keepers_.empty() || has_orphans_) {
            std::array<pollfd, 2> watched{{{host_.get(), POLLIN}, {signals_.number(), POLLIN}}};
            ::poll(watched.data(), watched.size(), milliseconds_until(std::min(search_at_, stay_at_)));
            if (watched[1].revents != 0) reap_leavers();
            if (right_now() >= search_at_) search();
            if (watched[0].revents != 0) serve();
            if (right_now() >= stay_at_ && (!keepers_.empty() || has_orphans_)) announce_staying();
        }
    }

private:
    void serve() {
        std::string request;
        store::descriptor socket = os::receive_with_descriptor(host_.get(), request, MSG_DONTWAIT);
        if (request.empty() && errno == EAGAIN) return;
        if (request.empty() || request.front() == quit_request) {
            stay_at_ = request.empty() ? right_now() : right_now() + quit_patience;
            host_ = {};
        } else if (socket) {
            launch(std::move(socket));
        }
    }

    void launch(store::descriptor owner) {
        const pid_t child = ::fork();
        if (child == 0) become_keeper(std::move(owner));
        if (child > 0) keepers_.insert(child);
        if (child < 0)
            stream().send(owner.get(),
                          msg::refused{to_string(errc::shell_start_failed), start_failure("start a keeper")});
    }

    [[noreturn]] void become_keeper(store::descriptor owner) {
        host_ = {};
        staying_ = {};
        os::become_reaper("whilst-keeper");
        try {
            stand_by({std::move(owner)}, signals_);
        } catch (...) {
            // The launcher takes any status but 0 to mean that there are processes to clear up.
            ::_exit(1);
        }
        const pid_t self = ::getpid();
        [[maybe_unused]] const auto written = ::write(exits_.second.get(), &self, sizeof self);
        ::_exit(0);
    }

    void note_exit(pid_t child, int status) {
        if (keepers_.erase(child) > 0 && status != 0) has_orphans_ = true;
    }

    // A keeper writes its id as it leaves, and can then be waited for by that. The search finds any other.
    void reap_leavers() {
        while (signals_.next() != 0) {
        }
        std::array<pid_t, 256> ids{};
        for (ssize_t got = 0; (got = ::read(exits_.first.get(), ids.data(), sizeof ids)) > 0;) {
            leaving_.insert(leaving_.end(), ids.begin(), ids.begin() + got / static_cast<ssize_t>(sizeof(pid_t)));
        }
        std::erase_if(leaving_, [this](pid_t child) {
            int status = 0;
            const pid_t reaped = ::waitpid(child, &status, WNOHANG);
            if (reaped > 0) note_exit(child, status);
            return reaped != 0;
        });
        const bool may_wait = keepers_.size() > few_keepers && !has_orphans_;
        const auto delay = search_delay_per_keeper * static_cast<std::int64_t>(may_wait ? keepers_.size() : 0);
        search_at_ = std::min(search_at_, right_now() + delay);
    }

    void search() {
        search_at_ = never;
        int status = 0;
        for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
            if (WIFSTOPPED(status)) {
                // A stopped keeper would enforce no deadline.
                if (keepers_.contains(child)) ::kill(child, SIGCONT);
            } else {
                note_exit(child, status);
            }
        }
        if (!has_orphans_) return;
        // Each orphan's death hands us its children and brings us back here.
        has_orphans_ = false;
        for (const pid_t child : os::children_of(::getpid())) {
            if (!keepers_.contains(child) && ::kill(child, SIGKILL) == 0) has_orphans_ = true;
        }
    }

    void announce_staying() {
        [[maybe_unused]] const auto written = ::write(staying_.get(), "s", 1);
        staying_ = {};
        stay_at_ = never;
    }

    store::descriptor host_;
    store::descriptor staying_;
    os::signal_reader signals_{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGPIPE, SIGXFSZ};  ///< Its keepers inherit it.
    std::unordered_set<pid_t> keepers_;
    bool has_orphans_ = false;
    descriptor_pair exits_ = make_pipe(O_NONBLOCK);
    std::vector<pid_t> leaving_;
    instant search_at_ = never;
    instant stay_at_ = never;
};

}  // namespace

int run_launcher() {
    os::close_descriptors_from(launcher_socket + 1);
    check_start(::chdir("/") == 0, "leave the host's folder");
    auto [heard, staying] = make_pipe();
    const pid_t child = ::fork();
    check_start(child >= 0, "start the launcher");
    if (child == 0) {
        heard = {};
        os::become_reaper("whilst-launcher");
        launcher(store::descriptor(launcher_socket), std::move(staying)).run();
        return 0;
    }
    ::close(launcher_socket);
    staying = {};
    char byte = 0;
    if (::read(heard.get(), &byte, 1) == 0) ::waitpid(child, nullptr, 0);
    return 0;
}

}  // namespace whilst::keeper
