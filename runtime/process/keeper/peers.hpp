#pragma once

#include "runtime/linux/system.hpp"
#include "runtime/process/protocol.hpp"
#include "store/base/descriptor.hpp"

#include <functional>
#include <list>
#include <string>
#include <vector>

#include <poll.h>

namespace whilst::keeper {

/// A connection to an agent or a terminal. Nothing that it does or fails to do can hold the keeper up.
struct peer {
    store::descriptor socket;
    keeper::stream stream;
    bool is_owner = false;
    bool closed = false;

    void send(const message& sent) { stream.send(socket.get(), sent); }
    bool has_hung_up() const { return os::has_hung_up(socket.get()); }
    bool is_backed_up() const;
};

class peers {
public:
    explicit peers(peer owner);

    /// Starts to accept connections on the job's address. Throws `shell_start_failed`.
    void listen(const std::string& job_id);
    void watch(std::vector<pollfd>& watched) const;
    /// Acts on what `poll` reported for the entries that `watch` added, which start at `events`.
    void serve(const pollfd* events, const std::function<void(peer&)>& on_connect,
               const std::function<void(peer&, const message&)>& on_frame);

    peer* owner();
    void make_owner(peer& chosen);
    void broadcast(const message& sent);
    bool is_flushed() const;
    /// Hangs up on the owner, once it has been sent everything.
    void dismiss_owner();

private:
    std::list<peer> peers_;
    store::descriptor listener_;
};

}  // namespace whilst::keeper
