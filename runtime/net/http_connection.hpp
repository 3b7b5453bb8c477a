#pragma once

#include "runtime/net/headers.hpp"
#include "runtime/net/transport.hpp"

#include <memory>
#include <string>
#include <string_view>

namespace whilst {

struct http_request {
    std::string target;
    http_headers headers;  ///< All but the length.
    std::string body;
    std::string method = "POST";
};

struct http_response_head {
    unsigned status = 0;
    http_headers headers;
};

/// HTTP/1.1 over a transport, one exchange at a time. Operations are cancellable and throw `net_failure`.
class http_connection {
public:
    virtual ~http_connection() = default;

    /// Sends the request and reads the response up to its body.
    virtual awaitable<http_response_head> send(const http_request& request) = 0;
    /// The next piece of the body, valid until the next call. Empty at the end.
    virtual awaitable<std::string_view> read_body() = 0;

    /// Whether any byte of a response to the latest request has come.
    virtual bool was_answered() const = 0;
    /// Whether the whole of that response has been read.
    virtual bool is_finished() const = 0;
    /// Whether, as far as can be told without trying, another request may follow.
    virtual bool is_reusable() = 0;
};

std::unique_ptr<http_connection> make_http_connection(std::unique_ptr<transport> stream);

}  // namespace whilst
