#include "runtime/net/endpoint.hpp"

#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <boost/asio/ip/address.hpp>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include <algorithm>

namespace whilst {
namespace {

[[noreturn]] void refuse_url(const std::string& fault) {
    throw error(errc::invalid_configuration, "the base URL " + fault);
}

/// Boost 1.81 takes whatever it cannot read of an authority for the start of the path.
bool has_unread_authority(const boost::urls::url_view& url) {
    return !url.encoded_path().empty() && !url.encoded_path().starts_with('/');
}

boost::urls::url parse_http_url(std::string text) {
    auto parsed = boost::urls::parse_uri(text);
    if (parsed && has_unread_authority(*parsed) && parsed->host_type() == boost::urls::host_type::ipv4) {
        // A name such as 10.0.0.1.example.net was taken for an address. With its first digit escaped, it is not.
        text.insert(static_cast<std::size_t>(parsed->encoded_host().data() - text.data()), "%3");
        parsed = boost::urls::parse_uri(text);
    }
    const auto scheme = parsed && !has_unread_authority(*parsed) ? parsed->scheme_id() : boost::urls::scheme::none;
    if (scheme != boost::urls::scheme::http && scheme != boost::urls::scheme::https) {
        refuse_url("is not a valid http:// or https:// URL");
    }
    return {*parsed};
}

boost::urls::url checked_url(std::string_view base_url) {
    if (std::ranges::any_of(base_url, text::is_control_byte)) refuse_url("contains a control character");
    auto url = parse_http_url(std::string(base_url));
    url.normalize_authority();
    if (url.has_userinfo()) refuse_url("contains a user name or password; give the API key separately");
    if (url.encoded_host().empty()) refuse_url("has no host");
    if (std::ranges::count(url.encoded_host(), '%') > 0) refuse_url("has an escape in its host");
    return url;
}

/// Boost 1.81's own `port_number` lets some large numbers wrap round.
std::uint16_t checked_port(std::string_view digits) {
    const auto port = text::parse_number<std::uint16_t>(digits).value_or(0);
    if (port == 0) refuse_url("has a port that is not between 1 and 65535");
    return port;
}

}  // namespace

std::string endpoint::target(std::string_view route) const {
    return path + std::string(path.ends_with(route) ? "" : route) + query;
}

endpoint parse_endpoint(std::string_view base_url) {
    const auto url = checked_url(base_url);
    endpoint parts;
    parts.uses_tls = url.scheme_id() == boost::urls::scheme::https;
    parts.host = url.host_address();
    const std::uint16_t usual_port = parts.uses_tls ? 443 : 80;
    parts.port = url.has_port() ? checked_port(url.port()) : usual_port;
    parts.authority = std::string(url.encoded_host());
    if (parts.port != usual_port) parts.authority += ":" + std::to_string(parts.port);
    parts.path = std::string(url.encoded_path());
    while (parts.path.ends_with('/')) parts.path.pop_back();
    if (url.has_query()) parts.query = "?" + std::string(url.encoded_query());
    return parts;
}

bool is_localhost(std::string_view host) {
    return host == "localhost" || host.ends_with(".localhost");
}

bool is_loopback(const std::string& host) {
    boost::system::error_code is_name;
    const auto address = boost::asio::ip::make_address(host, is_name);
    return is_name ? is_localhost(host) : address.is_loopback();
}

}  // namespace whilst
