#pragma once

#include <whilst/keeper/protocol.hpp>
#include <whilst/store/descriptor.hpp>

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
    bool is_employer = false;  ///< It gave the order, and may give another.
    bool closed = false;

    void send(const boost::json::object& fields, std::string_view payload = {});
    bool has_hung_up() const;
    bool is_backed_up() const;
};

class peers {
public:
    explicit peers(peer employer);

    /// Starts to accept connections on the job's address. Throws `shell_start_failed`.
    void listen(const std::string& job_id);
    void watch(std::vector<pollfd>& watched) const;
    /// Acts on what `poll` reported for the entries that `watch` added, which start at `events`.
    void serve(const pollfd* events, const std::function<void(peer&)>& on_connect,
               const std::function<void(peer&, const frame&)>& on_frame);

    peer* owner();
    void make_owner(peer& chosen);
    void broadcast(const boost::json::object& fields, std::string_view payload);
    bool is_flushed() const;
    /// Hangs up on the owner, once it has been sent everything.
    void dismiss_owner();

private:
    std::list<peer> peers_;
    store::descriptor listener_;
};

}  // namespace whilst::keeper
