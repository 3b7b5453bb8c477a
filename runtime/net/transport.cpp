#include "runtime/net/transport.hpp"

#include "runtime/net/dial.hpp"
#include "runtime/net/tls.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/ssl/context.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include <optional>

#include <poll.h>

namespace whilst {
namespace {

class socket_transport final : public transport {
public:
    socket_transport(const asio::any_io_executor& executor, const connector_options& options)
        : options_(&options), socket_(executor) {}

    awaitable<void> open() { return dial(socket_, *options_); }

    /// From now on, the peer is the one at the far end of a tunnel.
    void address(const connector_options& options) { options_ = &options; }

    awaitable<void> secure(asio::ssl::context& context) {
        SSL* session = tls_.emplace(socket_, context).native_handle();
        expect_tls_peer(session, options_->where.host);
        co_await within_idle_timeout(handshake(), *options_, "in the TLS handshake with");
        if (const long verdict = SSL_get_verify_result(session); verdict != X509_V_OK) {
            throw net_failure(failure_kind::certificate,
                              fmt::format("the certificate of {} is not trusted: {}", options_->where.authority,
                                          X509_verify_cert_error_string(verdict)));
        }
        if (failure_) throw broken("the TLS handshake with {} failed: {}");
    }

    awaitable<void> write(std::string_view bytes) override {
        while (!bytes.empty()) {
            co_await within_idle_timeout(send(bytes), *options_, "sending to");
            if (failure_) throw broken("cannot send to {}: {}");
            bytes.remove_prefix(moved_);
        }
    }

    awaitable<std::size_t> read_some(std::span<char> into) override {
        co_await within_idle_timeout(receive(into), *options_, "waiting for");
        // Many servers close without ending TLS first. The layers above can tell whether anything is missing.
        if (failure_ == asio::error::eof || failure_ == asio::ssl::error::stream_truncated) co_return 0;
        if (failure_) throw broken("the connection to {} broke: {}");
        co_return moved_;
    }

    bool is_quiet() override {
        pollfd watched{.fd = socket_.native_handle(), .events = POLLIN};
        return ::poll(&watched, 1, 0) == 0;
    }

private:
    auto recording_failure() { return asio::redirect_error(asio::use_awaitable, failure_); }

    awaitable<void> handshake() { co_await tls_->async_handshake(asio::ssl::stream_base::client, recording_failure()); }

    awaitable<void> send(std::string_view bytes) {
        const asio::const_buffer buffer(bytes.data(), bytes.size());
        if (tls_) {
            moved_ = co_await tls_->async_write_some(buffer, recording_failure());
        } else {
            moved_ = co_await socket_.async_write_some(buffer, recording_failure());
        }
    }

    awaitable<void> receive(std::span<char> into) {
        const asio::mutable_buffer buffer(into.data(), into.size());
        if (tls_) {
            moved_ = co_await tls_->async_read_some(buffer, recording_failure());
        } else {
            moved_ = co_await socket_.async_read_some(buffer, recording_failure());
        }
    }

    net_failure broken(fmt::format_string<const std::string&, std::string> form) const {
        return {failure_kind::connection, fmt::format(form, options_->where.authority, failure_.message())};
    }

    const connector_options* options_;
    asio::ip::tcp::socket socket_;
    std::optional<asio::ssl::stream<asio::ip::tcp::socket&>> tls_;
    // The outcome of the latest step.
    boost::system::error_code failure_;
    std::size_t moved_ = 0;
};

class socket_connector final : public connector {
public:
    socket_connector(asio::any_io_executor executor, connector_options options)
        : executor_(std::move(executor)), options_(std::move(options)), first_hop_(options_) {
        if (options_.proxy) first_hop_.where = options_.proxy->where;
    }

    awaitable<std::unique_ptr<transport>> connect() override {
        auto stream = std::make_unique<socket_transport>(executor_, first_hop_);
        co_await stream->open();
        if (options_.proxy) co_await open_tunnel(*stream, *options_.proxy, options_.where);
        stream->address(options_);
        if (options_.where.uses_tls) co_await stream->secure(tls_context());
        co_return stream;
    }

private:
    asio::ssl::context& tls_context() {
        if (!tls_context_) {
            asio::ssl::context context(asio::ssl::context::tls_client);
            configure_tls_trust(context.native_handle(), options_.ca_file);
            tls_context_ = std::move(context);
        }
        return *tls_context_;
    }

    asio::any_io_executor executor_;
    connector_options options_;
    connector_options first_hop_;
    std::optional<asio::ssl::context> tls_context_;
};

}  // namespace

std::unique_ptr<connector> make_connector(const asio::any_io_executor& executor, connector_options options) {
    return std::make_unique<socket_connector>(executor, std::move(options));
}

}  // namespace whilst
