#include "runtime/process/keeper/peers.hpp"

#include <algorithm>

namespace whilst::keeper {
namespace {

constexpr std::size_t most_peers = 64;
constexpr std::size_t most_unsent = std::size_t{1} << 20;

void serve_peer(peer& one, short events, const std::function<void(peer&, const message&)>& on_frame) {
    one.stream.flush(one.socket.get());
    if ((events & ~POLLOUT) == 0) return;
    one.closed = !one.stream.receive(one.socket.get());
    try {
        while (const auto next = decode(one.stream.received)) on_frame(one, *next);
    } catch (const std::exception&) {
        // A peer that talks nonsense must not cost the job.
        one.closed = true;
    }
}

}  // namespace

bool peer::is_backed_up() const {
    return stream.unsent.size() > most_unsent;
}

peers::peers(peer owner) {
    make_owner(peers_.emplace_back(std::move(owner)));
}

void peers::listen(const std::string& job_id) {
    if (!listener_) listener_ = os::listen_on(address_of(job_id), most_peers);
    check_start(static_cast<bool>(listener_), "listen for the job");
}

void peers::watch(std::vector<pollfd>& watched) const {
    watched.push_back({peers_.size() < most_peers ? listener_.get() : -1, POLLIN});
    for (const peer& one : peers_) {
        const int events = (one.is_backed_up() ? 0 : POLLIN) | (one.stream.unsent.empty() ? 0 : POLLOUT);
        watched.push_back({one.socket.get(), static_cast<short>(events)});
    }
}

void peers::serve(const pollfd* events, const std::function<void(peer&)>& on_connect,
                  const std::function<void(peer&, const message&)>& on_frame) {
    const bool has_caller = events->revents != 0;
    for (peer& one : peers_) {
        if ((++events)->revents != 0) serve_peer(one, events->revents, on_frame);
    }
    peers_.remove_if([](const peer& one) { return one.closed; });
    if (!has_caller) return;
    if (auto caller = os::accept_from(listener_.get())) on_connect(peers_.emplace_back(peer{std::move(caller)}));
}

peer* peers::owner() {
    const auto found = std::ranges::find_if(peers_, &peer::is_owner);
    return found == peers_.end() ? nullptr : &*found;
}

void peers::make_owner(peer& chosen) {
    for (peer& one : peers_) one.is_owner = &one == &chosen;
}

void peers::broadcast(const message& sent) {
    for (peer& one : peers_) one.send(sent);
}

bool peers::is_flushed() const {
    return std::ranges::all_of(peers_, [](const peer& one) { return one.stream.unsent.empty(); });
}

void peers::dismiss_owner() {
    peers_.remove_if([](const peer& one) { return one.stream.unsent.empty() && one.is_owner; });
}

}  // namespace whilst::keeper
