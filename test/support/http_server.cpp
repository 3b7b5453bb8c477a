#include "test/support/http_server.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <optional>

#include <fcntl.h>

namespace whilst::test {
namespace {

struct server_peer {
    explicit server_peer(asio::ip::tcp::socket accepted) : socket(std::move(accepted)) {}

    awaitable<void> read_more() {
        std::array<char, 16384> space{};
        std::size_t size = 0;
        if (tls) {
            size = co_await tls->async_read_some(asio::buffer(space), asio::use_awaitable);
        } else {
            size = co_await socket.async_read_some(asio::buffer(space), asio::use_awaitable);
        }
        input.append(space.data(), size);
    }

    awaitable<void> write(std::string bytes) {
        for (asio::const_buffer rest(bytes.data(), bytes.size()); rest.size() > 0;) {
            if (tls) {
                rest += co_await tls->async_write_some(rest, asio::use_awaitable);
            } else {
                rest += co_await socket.async_write_some(rest, asio::use_awaitable);
            }
        }
    }

    awaitable<std::string> read_line() {
        while (input.find("\r\n") == std::string::npos) co_await read_more();
        std::string line = input.substr(0, input.find("\r\n"));
        input.erase(0, line.size() + 2);
        co_return line;
    }

    awaitable<received_request> read_request() {
        received_request request;
        request.line = co_await read_line();
        for (std::string line = co_await read_line(); !line.empty(); line = co_await read_line()) {
            const auto colon = line.find(": ");
            request.headers[boost::to_lower_copy(line.substr(0, colon))] = line.substr(colon + 2);
        }
        const std::size_t length =
            request.line.starts_with("POST") ? std::stoul(request.headers.at("content-length")) : 0;
        while (input.size() < length) co_await read_more();
        request.body = input.substr(0, length);
        input.erase(0, length);
        const char* name = tls ? SSL_get_servername(tls->native_handle(), TLSEXT_NAMETYPE_host_name) : nullptr;
        if (name != nullptr) request.server_name = name;
        co_return request;
    }

    asio::ip::tcp::socket socket;
    std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls;
    std::string input;
};

template <typename Write>
std::string pem_from(const Write& write) {
    const std::unique_ptr<BIO, decltype(&BIO_free)> memory(BIO_new(BIO_s_mem()), BIO_free);
    write(memory.get());
    char* data = nullptr;
    const long size = BIO_get_mem_data(memory.get(), &data);
    return {data, static_cast<std::size_t>(size)};
}

}  // namespace

struct http_server::state {
    state(http_server& server, loop& test_loop)
        : owner(server),
          events(test_loop),
          acceptor(events.executor(), {asio::ip::address_v4::loopback(), 0}),
          tasks(events.executor()) {
        ::fcntl(acceptor.native_handle(), F_SETFD, FD_CLOEXEC);
    }

    awaitable<void> accept() {
        while (true) {
            auto socket = co_await acceptor.async_accept(asio::use_awaitable);
            ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
            socket.set_option(asio::ip::tcp::no_delay(true));
            peers.emplace_back(std::move(socket));
            if (owner.reads) tasks.spawn(serve(peers.size() - 1));
        }
    }

    awaitable<void> serve(std::size_t connection) {
        try {
            co_await answer_requests(connection);
        } catch (const boost::system::system_error&) {
            // Clients hang up on purpose.
        }
        peers[connection].socket.close();
    }

    awaitable<void> answer_requests(std::size_t connection) {
        auto& peer = peers[connection];
        if (tls) {
            peer.tls.emplace(peer.socket, *tls);
            co_await peer.tls->async_handshake(asio::ssl::stream_base::server, asio::use_awaitable);
        }
        while (true) {
            auto request = co_await peer.read_request();
            request.connection = connection;
            owner.requests.push_back(std::move(request));
            if (auto answer = owner.answer_first ? owner.answer_first(owner.requests.back()) : std::nullopt)
                owner.responses.push_front(std::move(*answer));
            if (owner.responses.empty()) continue;
            const auto response = std::move(owner.responses.front());
            owner.responses.pop_front();
            co_await peer.write(response.bytes);
            for (const std::string& piece : response.later) {
                const auto time = real_clock();
                co_await time->sleep(response.pause);
                co_await peer.write(piece);
            }
            if (response.then_close) co_return;
        }
    }

    http_server& owner;
    loop& events;
    asio::ip::tcp::acceptor acceptor;
    std::optional<asio::ssl::context> tls;
    std::deque<server_peer> peers;
    task_group tasks;
};

http_server::http_server(loop& events, const certificate* identity) : state_(std::make_unique<state>(*this, events)) {
    if (identity != nullptr) {
        auto& tls = state_->tls.emplace(asio::ssl::context::tls_server);
        tls.use_certificate_chain(asio::buffer(identity->pem));
        tls.use_private_key(asio::buffer(identity->key), asio::ssl::context::pem);
    }
    state_->tasks.spawn(state_->accept());
}

http_server::~http_server() {
    state_->tasks.cancel();
    state_->events.until([this] { return state_->tasks.size() == 0; });
}

unsigned short http_server::port() const {
    return state_->acceptor.local_endpoint().port();
}

std::string http_server::url(std::string_view host) const {
    return fmt::format("{}://{}:{}/v1", state_->tls ? "https" : "http", host, port());
}

void http_server::send(std::size_t connection, std::string bytes) {
    state_->events.run(state_->peers.at(connection).write(std::move(bytes)));
}

void http_server::close(std::size_t connection) {
    state_->peers.at(connection).socket.close();
}

std::size_t http_server::accepted() const {
    return state_->peers.size();
}

bool http_server::is_open(std::size_t connection) const {
    return state_->peers.at(connection).socket.is_open();
}

certificate make_certificate(const std::string& names, int days_left) {
    constexpr long day = 86'400;
    const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(EVP_EC_gen("P-256"), EVP_PKEY_free);
    const std::unique_ptr<X509, decltype(&X509_free)> owned(X509_new(), X509_free);
    const std::unique_ptr<X509_EXTENSION, decltype(&X509_EXTENSION_free)> alternatives(
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, names.c_str()), X509_EXTENSION_free);
    X509* made = owned.get();
    X509_set_version(made, X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made), 1);
    X509_gmtime_adj(X509_getm_notBefore(made), -7 * day);
    X509_gmtime_adj(X509_getm_notAfter(made), days_left * day);
    X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
                               reinterpret_cast<const unsigned char*>("whilst tests"), -1, -1, 0);
    X509_set_issuer_name(made, X509_get_subject_name(made));
    X509_set_pubkey(made, key.get());
    X509_add_ext(made, alternatives.get(), -1);
    X509_sign(made, key.get(), EVP_sha256());
    const auto write_key = [&](BIO* out) {
        PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
    };
    return {.pem = pem_from([&](BIO* out) { PEM_write_bio_X509(out, made); }), .key = pem_from(write_key)};
}

std::string http_reply(int status, std::string_view body, std::string_view headers) {
    return fmt::format("HTTP/1.1 {} Status\r\n{}Content-Length: {}\r\n\r\n{}", status, headers, body.size(), body);
}

std::string stream_head() {
    return "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n";
}

std::string http_chunk(std::string_view bytes) {
    return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes);
}

std::string chat_events(std::string_view text) {
    return R"(data: {"choices":[{"delta":{"content":)" + boost::json::serialize(boost::json::string_view(text)) +
           R"(},"finish_reason":"stop"}]})" + "\n\ndata: [DONE]\n\n";
}

std::string chat_reply(std::string_view text) {
    return stream_head() + http_chunk(chat_events(text)) + http_chunk("");
}

}  // namespace whilst::test
