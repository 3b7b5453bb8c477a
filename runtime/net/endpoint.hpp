#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whilst {

/// A base URL, taken apart.
struct endpoint {
    bool uses_tls = false;
    std::string host;  ///< In lower case, and without an IPv6 address's brackets.
    std::uint16_t port = 0;
    std::string authority;  ///< For the Host header and for messages.
    std::string path;       ///< Encoded, with no final slash.
    std::string query;      ///< Encoded, with its question mark.

    /// The request target for `route`, such as `/chat/completions`. A base URL may already end in the route.
    std::string target(std::string_view route) const;
};

/// Throws `invalid_configuration`. The message never quotes the URL, in which people put keys.
endpoint parse_endpoint(std::string_view base_url);

/// True for the names that RFC 6761 reserves for loopback.
bool is_localhost(std::string_view host);
/// True for those names, and for loopback addresses.
bool is_loopback(const std::string& host);

}  // namespace whilst
