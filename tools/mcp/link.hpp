#pragma once

#include "runtime/rpc/json_rpc.hpp"

#include <whilst/mcp.hpp>

namespace whilst::mcp {

/// One connection to a server.
class link : public std::enable_shared_from_this<link> {
public:
    using listener = std::function<void(std::string_view method, const json::value& params)>;

    link(const link&) = delete;
    link& operator=(const link&) = delete;
    virtual ~link() = default;

    /// Keeps the connection until it is lost, and throws why. Cancelling it closes the connection.
    virtual awaitable<void> run() = 0;
    /// Hears of what the server sends unasked, where that takes a request. It may end early.
    virtual awaitable<void> listen() { co_return; }

    rpc::peer peer;
    std::string version;  ///< Empty until it is agreed.
    std::string session;
    /// For a task of the older revision, the session that made it, which may be an earlier process's.
    std::map<std::string, std::string, std::less<>> task_sessions;
    /// For each tool, the arguments that also travel as headers: a JSON pointer, and a name.
    std::map<std::string, std::map<std::string, std::string>, std::less<>> header_arguments;

protected:
    /// Answers `ping`, and refuses the server's other requests.
    link(const asio::any_io_executor& executor, rpc::peer::handlers handle);

    /// Throws if the server is flooding us.
    void count_message();

private:
    std::int64_t second_ = 0;
    std::size_t messages_in_second_ = 0;
};

/// The HTTP server no longer knows the session, and has not acted on the request.
struct session_lost : rpc::failure {
    session_lost() : failure(rpc::internal_error, "it has forgotten the session") {}
};

/// `processes` runs the server, under a keeper that stops its whole tree even if we are killed.
std::shared_ptr<link> make_stdio_link(whilst::processes& processes, const mcp_server_options& server,
                                      link::listener on_notification);
std::shared_ptr<link> make_http_link(const asio::any_io_executor& executor, const mcp_server_options& server,
                                     const mcp_options& options, link::listener on_notification);

}  // namespace whilst::mcp
