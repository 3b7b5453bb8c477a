#pragma once

#include "test/support/loop.hpp"

#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace whilst::test {

/// A self-signed certificate and its key, in PEM.
struct certificate {
    std::string pem;
    std::string key;
};

/// `names` is a subjectAltName, such as `IP:127.0.0.1` or `DNS:localhost`.
certificate make_certificate(const std::string& names, int days_left = 1);

/// A response, byte for byte.
struct scripted_response {
    std::string bytes;
    bool then_close = false;
    std::vector<std::string> later{};  ///< Each follows after `pause`.
    std::chrono::milliseconds pause{};
};

/// A whole response with a length. Each of `headers` ends in CRLF.
std::string http_reply(int status, std::string_view body, std::string_view headers = {});
/// The header of a chunked event stream, and one of its chunks. An empty chunk ends it.
std::string stream_head();
std::string http_chunk(std::string_view bytes);
/// The events of a Chat Completions reply that says `text`.
std::string chat_events(std::string_view text);
/// Those events as a whole response.
std::string chat_reply(std::string_view text);

struct received_request {
    std::string line;                            ///< Such as `POST /v1/chat/completions HTTP/1.1`.
    std::map<std::string, std::string> headers;  ///< Names are in lower case.
    std::string body;
    std::size_t connection = 0;  ///< Counted from 0, in the order accepted.
    std::string server_name;     ///< From TLS.
};

/// An HTTP or HTTPS server on 127.0.0.1 that runs on the test's loop, which must outlive it.
/// A request takes the next of `responses`. If there is none, it waits for the test to `send` one.
class http_server {
public:
    explicit http_server(loop& events, const certificate* identity = nullptr);
    http_server(const http_server&) = delete;
    http_server& operator=(const http_server&) = delete;
    ~http_server();

    unsigned short port() const;
    /// Such as `http://127.0.0.1:4242/v1`.
    std::string url(std::string_view host = "127.0.0.1") const;

    /// Runs the loop until `bytes` are written.
    void send(std::size_t connection, std::string bytes);
    void close(std::size_t connection);
    std::size_t accepted() const;
    /// False once either side has closed it.
    bool is_open(std::size_t connection) const;

    std::deque<scripted_response> responses;
    /// Optional: answers a request, in place of the next of `responses`.
    std::function<std::optional<scripted_response>(const received_request&)> answer_first;
    std::vector<received_request> requests;
    /// If false, connections are accepted and then left alone, with not even a TLS handshake.
    bool reads = true;

private:
    struct state;
    std::unique_ptr<state> state_;
};

}  // namespace whilst::test
