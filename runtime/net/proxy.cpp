#include "runtime/net/proxy.hpp"

#include "runtime/net/base64.hpp"
#include "runtime/net/transport.hpp"
#include "store/base/strings.hpp"

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/algorithm/string/split.hpp>
#include <boost/asio/ip/address.hpp>
#include <boost/url/decode_view.hpp>
#include <boost/url/pct_string_view.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <vector>

namespace whilst {
namespace {

constexpr std::size_t longest_proxy_answer = std::size_t{64} << 10U;

/// Empty if `host` is a name.
std::vector<unsigned char> address_bytes(std::string_view host) {
    boost::system::error_code is_name;
    const auto address = asio::ip::make_address(std::string(host), is_name);
    if (is_name) return {};
    const auto copy = [](const auto& bytes) { return std::vector<unsigned char>(bytes.begin(), bytes.end()); };
    return address.is_v4() ? copy(address.to_v4().to_bytes()) : copy(address.to_v6().to_bytes());
}

/// `range` is an address, with or without a prefix length.
bool is_in_range(const std::vector<unsigned char>& address, std::string_view range) {
    const auto slash = range.find('/');
    const auto network = address_bytes(range.substr(0, slash));
    const auto width = static_cast<unsigned>(address.size() * 8);
    const auto bits = slash == std::string_view::npos ? width : text::parse_number<unsigned>(range.substr(slash + 1));
    if (network.size() != address.size() || !bits || *bits > width) return false;
    for (unsigned bit = 0; bit < *bits; ++bit) {
        if (((address[bit / 8] ^ network[bit / 8]) & (0x80U >> (bit % 8))) != 0) return false;
    }
    return true;
}

bool is_in_domain(std::string_view host, std::string_view domain) {
    if (domain.starts_with("*.")) domain.remove_prefix(1);
    if (domain.starts_with('.')) domain.remove_prefix(1);
    if (domain.ends_with('.')) domain.remove_suffix(1);
    if (host.ends_with('.')) host.remove_suffix(1);
    return host == domain || host.ends_with("." + std::string(domain));
}

bool exemption_covers(std::string_view entry, const endpoint& target) {
    if (entry == "*") return true;
    const bool has_port = std::ranges::count(entry, ':') == 1 || entry.find("]:") != std::string_view::npos;
    if (has_port) {
        const auto colon = entry.rfind(':');
        if (text::parse_number<unsigned>(entry.substr(colon + 1)) != unsigned{target.port}) return false;
        entry = entry.substr(0, colon);
    }
    if (entry.starts_with('[') && entry.ends_with(']')) entry = entry.substr(1, entry.size() - 2);
    const auto address = address_bytes(target.host);
    return address.empty() ? is_in_domain(target.host, entry) : is_in_range(address, entry);
}

std::string basic_credentials(std::string_view user_info) {
    // A percent sign that starts no escape is taken as typed.
    const auto escaped = boost::urls::make_pct_string_view(user_info);
    std::string plain = escaped ? escaped->decode() : std::string(user_info);
    if (user_info.find(':') == std::string_view::npos) plain += ':';
    return "Basic " + to_base64(plain);
}

/// Split by hand, since people leave out the scheme and do not escape their passwords.
http_proxy parse_proxy(std::string_view url) {
    constexpr std::string_view scheme = "http://";
    constexpr const char* advice = "the proxy URL must have the form http://[user:password@]host[:port]";
    if (boost::istarts_with(url, scheme)) {
        url.remove_prefix(scheme.size());
    } else if (url.find("://") != std::string_view::npos) {
        throw error(errc::invalid_configuration, fmt::format("{}; SOCKS and TLS to a proxy are not supported", advice));
    }
    http_proxy proxy;
    if (const auto at = url.rfind('@'); at != std::string_view::npos) {
        proxy.authorization = basic_credentials(url.substr(0, at));
        url.remove_prefix(at + 1);
    }
    try {
        proxy.where = parse_endpoint(fmt::format("{}{}", scheme, url));
    } catch (const error&) {
        throw error(errc::invalid_configuration, advice);
    }
    proxy.where.authority.insert(0, "the proxy ");
    return proxy;
}

/// A proxy's own words are left out, since some repeat the credentials that they were given.
void check_tunnel_answer(std::string_view head, const http_proxy& proxy, std::string_view destination) {
    const auto status = head.starts_with("HTTP/1.") && head.size() > 12
                            ? text::parse_number<unsigned>(head.substr(9, 3))
                            : std::nullopt;
    if (!status) throw net_failure(failure_kind::malformed, proxy.where.authority + " did not answer in HTTP");
    if (*status / 100 == 2) return;
    const auto message = fmt::format("{} answered HTTP {} when asked for {}{}", proxy.where.authority, *status,
                                     destination, *status == 407 ? "; check the user and password in its URL" : "");
    // A proxy's 503 is a failure to connect, and says nothing of the server's load.
    if (*status >= 500) throw net_failure(failure_kind::connection, message);
    throw net_failure(failure_kind::refused, message, *status);
}

}  // namespace

bool is_exempt_from_proxy(const endpoint& target, std::string_view no_proxy) {
    std::vector<std::string> entries;
    boost::split(entries, text::lower_case(no_proxy), boost::is_any_of(", \t"));
    return std::ranges::any_of(entries, [&](const std::string& entry) { return exemption_covers(entry, target); });
}

std::optional<http_proxy> choose_proxy(const endpoint& target, std::string_view url, std::string_view no_proxy) {
    if (url.empty() || !target.uses_tls || is_exempt_from_proxy(target, no_proxy)) return std::nullopt;
    return parse_proxy(url);
}

awaitable<void> open_tunnel(transport& stream, const http_proxy& proxy, const endpoint& target) {
    const bool is_v6 = target.host.find(':') != std::string::npos;
    const auto destination = fmt::format("{}:{}", is_v6 ? "[" + target.host + "]" : target.host, target.port);
    auto request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n", destination);
    if (!proxy.authorization.empty()) request += "Proxy-Authorization: " + proxy.authorization + "\r\n";
    request += "\r\n";
    co_await stream.write(request);

    // In TLS the client speaks first, so nothing of the tunnel's can be read along with the answer.
    std::string head;
    std::array<char, 4096> piece{};
    while (head.find("\n\r\n") == std::string::npos && head.find("\n\n") == std::string::npos) {
        if (head.size() > longest_proxy_answer) {
            throw net_failure(failure_kind::malformed, proxy.where.authority + " sent a header of over 64 KiB");
        }
        const std::size_t size = co_await stream.read_some(piece);
        if (size == 0) throw net_failure(failure_kind::connection, proxy.where.authority + " closed the connection");
        head.append(piece.data(), size);
    }
    check_tunnel_answer(head, proxy, destination);
}

}  // namespace whilst
