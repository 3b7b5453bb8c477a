#pragma once

#include "runtime/net/endpoint.hpp"

#include <whilst/async.hpp>

#include <optional>
#include <string>
#include <string_view>

namespace whilst {

class transport;

struct http_proxy {
    endpoint where;
    std::string authorization;  ///< For `Proxy-Authorization`. Empty means none.
};

/// Whether a list in the form of `NO_PROXY` names `target`. Nothing is looked up.
bool is_exempt_from_proxy(const endpoint& target, std::string_view no_proxy);

/// The proxy for `target`, if any. Only HTTPS has one, so a proxy never sees a key. A URL that would be used and cannot
/// be throws `invalid_configuration`, which does not quote it.
std::optional<http_proxy> choose_proxy(const endpoint& target, std::string_view url, std::string_view no_proxy);

/// Asks the proxy at the other end of `stream` to connect it to `target`. Cancellable; throws `net_failure`.
awaitable<void> open_tunnel(transport& stream, const http_proxy& proxy, const endpoint& target);

}  // namespace whilst
