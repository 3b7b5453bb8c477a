#include "launcher.hpp"

#include "keeper.hpp"
#include "process_tree.hpp"
#include "signals.hpp"

#include <whilst/keeper/protocol.hpp>

#include <array>
#include <system_error>
#include <unordered_set>

#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

namespace whilst::keeper {
namespace {

// How long keepers that should be exiting may keep a closing host waiting.
constexpr int quit_patience_ms = 1000;

class launcher {
public:
    launcher(store::descriptor host, store::descriptor staying)
        : host_(std::move(host)), staying_(std::move(staying)) {}

    void run() {
        while (host_ || !keepers_.empty() || has_orphans_) {
            std::array<pollfd, 2> watched{{{host_.get(), POLLIN}, {signals_.number(), POLLIN}}};
            const bool awaited = !host_ && staying_;
            if (::poll(watched.data(), watched.size(), awaited ? patience_ms_ : -1) == 0) announce_staying();
            if (watched[1].revents != 0) reap();
            if (watched[0].revents != 0) serve();
        }
    }

private:
    void serve() {
        char request = 0;
        iovec data{&request, 1};
        alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
        msghdr message{.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = control.size()};
        const auto got = ::recvmsg(host_.get(), &message, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);
        if (got < 0 && errno == EAGAIN) return;
        if (got <= 0 || request == quit_request) {
            patience_ms_ = request == quit_request ? quit_patience_ms : 0;
            host_ = {};
        } else if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
            int socket = -1;
            std::memcpy(&socket, CMSG_DATA(header), sizeof socket);
            launch(store::descriptor(socket));
        }
    }

    void launch(store::descriptor owner) {
        const pid_t child = ::fork();
        if (child == 0) {
            host_ = {};
            staying_ = {};
            ::_exit(run_keeper(std::move(owner), signals_));
        }
        if (child > 0) {
            keepers_.insert(child);
            return;
        }
        const std::string cause = "cannot start a process: " + std::generic_category().message(errno);
        stream{.unsent = encode(refusal("shell_start_failed", cause))}.flush(owner.get());
    }

    void reap() {
        signals_.drain();
        int status = 0;
        for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
            if (WIFSTOPPED(status)) {
                // A stopped keeper would enforce no deadline.
                if (keepers_.contains(child)) ::kill(child, SIGCONT);
            } else if (keepers_.erase(child) > 0 && status != 0) {
                has_orphans_ = true;
            }
        }
        if (!has_orphans_) return;
        // Each orphan's death hands us its children and brings us back here.
        has_orphans_ = false;
        for (const pid_t child : children_of(::getpid())) {
            if (!keepers_.contains(child) && ::kill(child, SIGKILL) == 0) has_orphans_ = true;
        }
    }

    void announce_staying() {
        [[maybe_unused]] const auto written = ::write(staying_.get(), "s", 1);
        staying_ = {};
    }

    store::descriptor host_;
    store::descriptor staying_;
    signal_reader signals_;
    std::unordered_set<pid_t> keepers_;
    bool has_orphans_ = false;
    int patience_ms_ = 0;
};

}  // namespace

void run_launcher(store::descriptor host, store::descriptor staying) {
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
    launcher(std::move(host), std::move(staying)).run();
}

}  // namespace whilst::keeper
