#pragma once

#include "runtime/net/endpoint.hpp"
#include "runtime/net/failure.hpp"
#include "runtime/net/proxy.hpp"

#include <whilst/async.hpp>

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace whilst {

/// A connected stream of bytes, over TCP or TLS. Operations run one at a time. Each is cancellable, is bounded by the
/// idle timeout and throws `net_failure`. After a cancellation or a timeout, the stream is of no further use.
class transport {
public:
    virtual ~transport() = default;

    virtual awaitable<void> write(std::string_view bytes) = 0;
    /// Returns 0 at the end of the stream.
    virtual awaitable<std::size_t> read_some(std::span<char> into) = 0;
    /// False if the peer has closed the connection, or has sent something that nobody asked for.
    virtual bool is_quiet() = 0;
};

struct connector_options {
    endpoint where;
    std::string ca_file;  ///< Empty takes the system's store.
    std::chrono::milliseconds idle_timeout{};
    std::shared_ptr<whilst::clock> clock;
    std::optional<http_proxy> proxy;
};

/// Opens transports to one endpoint, and must outlive them. It touches OpenSSL only when it first needs to.
class connector {
public:
    virtual ~connector() = default;

    virtual awaitable<std::unique_ptr<transport>> connect() = 0;
};

std::unique_ptr<connector> make_connector(const asio::any_io_executor& executor, connector_options options);

}  // namespace whilst
