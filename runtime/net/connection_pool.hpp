#pragma once

#include "runtime/net/http_connection.hpp"

#include <vector>

namespace whilst {

/// A response whose body has yet to be read from its connection.
struct http_response {
    std::unique_ptr<http_connection> connection;
    http_response_head head;
};

/// Keeps connections to one endpoint between requests. A request owns its connection until it gives it back, so one
/// that fails or is cancelled closes it by unwinding.
class connection_pool {
public:
    explicit connection_pool(std::unique_ptr<connector> source) : connector_(std::move(source)) {}

    /// Sends on a kept connection, or on a new one if there is none or it proves stale. A server that seems to
    /// have dropped a request may yet have acted on it, so without `may_repeat` that is a failure.
    awaitable<http_response> send(const http_request& request, bool may_repeat = true);
    /// Keeps `connection` if it is fit for another request.
    void give_back(std::unique_ptr<http_connection> connection);

private:
    std::unique_ptr<http_connection> take_kept();

    std::unique_ptr<connector> connector_;
    std::vector<std::unique_ptr<http_connection>> kept_;
};

}  // namespace whilst
