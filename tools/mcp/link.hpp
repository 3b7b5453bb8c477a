#pragma once

#include "runtime/rpc/json_rpc.hpp"

#include <whilst/mcp.hpp>

namespace whilst::mcp {

/// What all the servers of one client use.
struct client_parts {
    mcp_options options;
    whilst::processes processes;
    std::shared_ptr<whilst::clock> clock;
};

/// Carries the messages of one connection between a server and `peer_`. Await `close` before destroying it.
class link {
public:
    link(rpc::peer& peer, const client_parts& parts) : peer_(peer), clock_(*parts.clock) {}
    virtual ~link() = default;

    /// Does whatever keeps the connection going, and throws why it was lost.
    virtual awaitable<void> run() { co_return; }
    virtual awaitable<void> close() = 0;
    /// Sends a message, without waiting.
    virtual void post(const json::value& message) = 0;
    /// Sends a request. HTTP adds `headers` to it, and also reads the answer.
    virtual awaitable<void> exchange(const json::object& /*headers*/, const json::value& request) {
        co_return post(request);
    }
    /// Reads what a legacy server sends unasked, where that takes a request. False if it is no use to ask again.
    virtual awaitable<bool> listen() { co_return false; }

    std::string version = modern_mcp;  ///< Empty during `initialize`.
    std::string session;
    bool has_tasks = false;  ///< A legacy task lives in its session, which must stay open for a later process.

protected:
    /// Throws if the server is flooding us.
    void count_messages(std::size_t count) {
        if (const auto now = clock_.now().count() / 1000; std::exchange(second_, now) != now) messages_in_second_ = 0;
        messages_in_second_ += count;
        if (messages_in_second_ > 10'000) throw error(errc::tool_failed, "it sent over 10,000 messages in a second");
    }
    [[noreturn]] static void refuse_oversized() { throw error(errc::tool_failed, "it sent a message of over 16 MiB"); }

    rpc::peer& peer_;
    clock& clock_;

private:
    std::int64_t second_ = 0;
    std::size_t messages_in_second_ = 0;
};

/// The HTTP server no longer knows the session, and has not acted on the request.
struct session_lost : rpc::failure {
    using failure::failure;
};

/// The arguments must outlive the link.
using link_factory = std::shared_ptr<link>(rpc::peer& peer, const mcp_server_options& server,
                                           const client_parts& parts);

/// The server runs under a keeper, which stops its whole tree even if we are killed.
link_factory make_stdio_link;
link_factory make_http_link;

}  // namespace whilst::mcp
