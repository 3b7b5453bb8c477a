#include "runtime/net/dial.hpp"

#include "runtime/async/lookup_thread.hpp"

#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include <netinet/tcp.h>
#include <sys/socket.h>

namespace whilst {
namespace {

// An address that swallows packets, as IPv6 does on some networks, must not keep the next one waiting for minutes.
constexpr std::chrono::milliseconds patience_per_address = std::chrono::seconds(5);
constexpr int keep_alive_probe_seconds = 30;

/// Shared with the resolver's handler, which outlives a caller that stops waiting.
struct name_lookup {
    explicit name_lookup(const asio::any_io_executor& executor) : resolver(executor), answered(executor) {}

    asio::ip::tcp::resolver resolver;
    condition answered;
    bool done = false;
    boost::system::error_code failure;
    std::vector<asio::ip::tcp::endpoint> addresses;
};

template <typename Handler>
void start_lookup(asio::ip::tcp::resolver& resolver, const endpoint& where, Handler on_answer) {
    constexpr auto flags = asio::ip::resolver_base::numeric_service;
    const auto executor = resolver.get_executor();
    auto& context = asio::query(executor, asio::execution::context);
    if (!asio::has_service<lookup_thread>(context)) {
        resolver.async_resolve(where.host, std::to_string(where.port), flags, std::move(on_answer));
        return;
    }
    // The handler owns the resolver.
    asio::use_service<lookup_thread>(context).run(
        [&resolver, executor, where, on_answer = std::move(on_answer)]() mutable {
            boost::system::error_code failure;
            auto found = resolver.resolve(where.host, std::to_string(where.port), flags, failure);
            asio::post(executor, std::bind_front(std::move(on_answer), failure, std::move(found)));
        });
}

// A lookup cannot be interrupted, so it is the wait for it that is cancellable.
awaitable<void> look_up(std::shared_ptr<name_lookup> lookup, const endpoint& where) {
    auto on_answer = [lookup](boost::system::error_code failure, const asio::ip::tcp::resolver::results_type& found) {
        lookup->done = true;
        lookup->failure = failure;
        for (const auto& entry : found) lookup->addresses.push_back(entry.endpoint());
        lookup->answered.notify_all();
    };
    start_lookup(lookup->resolver, where, std::move(on_answer));
    while (!lookup->done) co_await lookup->answered.wait();
}

/// The addresses that are known without the resolver and its thread.
std::vector<asio::ip::tcp::endpoint> literal_addresses(const endpoint& where) {
    if (is_localhost(where.host)) {
        return {{asio::ip::address_v4::loopback(), where.port}, {asio::ip::address_v6::loopback(), where.port}};
    }
    boost::system::error_code is_name;
    const auto address = asio::ip::make_address(where.host, is_name);
    if (is_name) return {};
    return {{address, where.port}};
}

/// Asio's own `open` would leave the descriptor to any program that the host starts.
boost::system::error_code open_client_socket(asio::ip::tcp::socket& socket, const asio::ip::tcp& protocol) {
    const int descriptor = ::socket(protocol.family(), SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (descriptor < 0) return {errno, boost::system::system_category()};
    socket = asio::ip::tcp::socket(socket.get_executor(), protocol, descriptor);
    socket.set_option(asio::ip::tcp::no_delay(true));
    // The connection idles whilst jobs run. Probes stop a NAT from forgetting it, and notice if one has.
    socket.set_option(asio::socket_base::keep_alive(true));
    ::setsockopt(descriptor, IPPROTO_TCP, TCP_KEEPIDLE, &keep_alive_probe_seconds, sizeof keep_alive_probe_seconds);
    return {};
}

awaitable<void> connect_to(asio::ip::tcp::socket& socket, asio::ip::tcp::endpoint address,
                           boost::system::error_code& failure) {
    failure = open_client_socket(socket, address.protocol());
    if (!failure) co_await socket.async_connect(address, asio::redirect_error(asio::use_awaitable, failure));
}

}  // namespace

awaitable<void> dial(asio::ip::tcp::socket& socket, const connector_options& options) {
    auto addresses = literal_addresses(options.where);
    if (addresses.empty()) {
        const auto lookup = std::make_shared<name_lookup>(socket.get_executor());
        co_await within_idle_timeout(look_up(lookup, options.where), options, "looking up");
        if (lookup->failure) {
            throw net_failure(failure_kind::connection,
                              fmt::format("cannot find {}: {}", options.where.host, lookup->failure.message()));
        }
        addresses = lookup->addresses;
    }
    boost::system::error_code first_failure;
    for (const auto& address : addresses) {
        boost::system::error_code failure;
        if (&address == &addresses.back()) {
            co_await within_idle_timeout(connect_to(socket, address, failure), options, "connecting to");
        } else {
            const auto limit = std::min(patience_per_address, options.idle_timeout);
            const bool answered = co_await finishes_within(connect_to(socket, address, failure), *options.clock, limit);
            if (!answered) failure = asio::error::timed_out;
        }
        if (!failure) co_return;
        if (!first_failure) first_failure = failure;
    }
    throw net_failure(failure_kind::connection,
                      fmt::format("cannot connect to {}: {}", options.where.authority, first_failure.message()));
}

awaitable<bool> finishes_within(awaitable<void> step, clock& time, std::chrono::milliseconds limit) {
    const std::size_t winner = co_await first_of(std::move(step), time.sleep_quietly(limit));
    co_await throw_if_cancelled();
    co_return winner == 0;
}

awaitable<void> within_idle_timeout(awaitable<void> step, const connector_options& options, std::string_view doing) {
    const bool finished = co_await finishes_within(std::move(step), *options.clock, options.idle_timeout);
    if (finished) co_return;
    const std::chrono::duration<double> waited = options.idle_timeout;
    throw net_failure(failure_kind::timeout, fmt::format("timed out {} {}: nothing moved for {:g} s", doing,
                                                         options.where.authority, waited.count()));
}

}  // namespace whilst
