#include "runtime/process/keeper/launcher.hpp"

#include "runtime/process/keeper/instant.hpp"
#include "runtime/process/keeper/standby.hpp"
#include "runtime/process/protocol.hpp"

#include <whilst/error.hpp>

#include <array>
#include <cstring>
#include <unordered_set>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace whilst::keeper {
namespace {

// How long keepers that should be exiting may keep a closing host waiting.
constexpr auto quit_patience = std::chrono::seconds(4);
// Waiting for any child looks at every one, which is too slow to do for each exit among thousands.
constexpr std::size_t few_keepers = 256;
constexpr auto search_delay_per_keeper = std::chrono::microseconds(100);

class launcher {
public:
    launcher(store::descriptor host, store::descriptor staying) : host_(std::move(host)), staying_(std::move(staying)) {
        std::array<int, 2> ends{-1, -1};
        if (::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) < 0) return;
        exits_in_ = store::descriptor(ends[0]);
        exits_out_ = store::descriptor(ends[1]);
    }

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
        if (child == 0) {
            host_ = {};
            staying_ = {};
            const int status = run_keeper(std::move(owner), signals_);
            const pid_t self = ::getpid();
            [[maybe_unused]] const auto written = ::write(exits_out_.get(), &self, sizeof self);
            ::_exit(status);
        }
        if (child > 0) {
            keepers_.insert(child);
            return;
        }
        const std::string cause = start_failure("start a keeper");
        stream().send(owner.get(), msg::refused{errc::shell_start_failed, cause});
    }

    void note_exit(pid_t child, int status) {
        if (keepers_.erase(child) > 0 && status != 0) has_orphans_ = true;
    }

    // A keeper writes its id as it leaves, and can then be waited for by that. The search finds any other.
    void reap_leavers() {
        signals_.drain();
        std::array<pid_t, 256> ids{};
        for (ssize_t got = 0; (got = ::read(exits_in_.get(), ids.data(), sizeof ids)) > 0;) {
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
    signal_input signals_;
    std::unordered_set<pid_t> keepers_;
    bool has_orphans_ = false;
    store::descriptor exits_in_;
    store::descriptor exits_out_;
    std::vector<pid_t> leaving_;
    instant search_at_ = never;
    instant stay_at_ = never;
};

}  // namespace

void run_launcher(store::descriptor host, store::descriptor staying) {
    os::become_reaper("whilst-launcher");
    launcher(std::move(host), std::move(staying)).run();
}

}  // namespace whilst::keeper
