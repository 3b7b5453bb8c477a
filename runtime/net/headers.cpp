#include "runtime/net/headers.hpp"

#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <sstream>

namespace whilst {
namespace {

constexpr std::size_t longest_extra_header = std::size_t{16} << 10U;

[[noreturn]] void refuse_header(std::string_view name, std::string_view fault) {
    throw error(errc::invalid_configuration, fmt::format("the header {} {}", name, fault));
}

bool is_header_name(std::string_view lower_case) {
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyz0123456789!#$%&'*+-.^_`|~";
    return !lower_case.empty() && lower_case.find_first_not_of(allowed) == std::string_view::npos;
}

bool is_framing_header(std::string_view name) {
    constexpr std::array<std::string_view, 12> framing{
        "host",       "content-length", "content-type", "content-encoding", "transfer-encoding", "accept-encoding",
        "connection", "keep-alive",     "upgrade",      "expect",           "trailer",           "te"};
    return std::ranges::find(framing, name) != framing.end() || name.starts_with("proxy-");
}

std::string_view header_or_nothing(const http_headers& headers, std::string_view name) {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
}

std::optional<double> parse_wait_amount(std::string_view written) {
    const auto amount = text::parse_number<double>(written);
    return amount && std::isfinite(*amount) && *amount >= 0 ? amount : std::nullopt;
}

/// In the three forms of RFC 9110, section 5.6.7.
std::optional<std::time_t> parse_http_date(std::string_view text) {
    for (const char* form : {"%a, %d %b %Y %H:%M:%S", "%A, %d-%b-%y %H:%M:%S", "%a %b %e %H:%M:%S %Y"}) {
        // At the end of its input, get_time takes half a date for a whole one.
        std::istringstream input(std::string(text) + ";");
        input.imbue(std::locale::classic());
        std::tm parts{};
        if (input >> std::get_time(&parts, form)) return ::timegm(&parts);
    }
    return std::nullopt;
}

}  // namespace

http_headers checked_extra_headers(const std::map<std::string, std::string>& given) {
    http_headers checked;
    for (const auto& [typed, value] : given) {
        const std::string name = text::lower_case(typed);
        // The name is not quoted, since it may be a whole line with a secret value.
        if (!is_header_name(name)) refuse_header("name", "is empty, or has a space, a colon or the like in it");
        if (name.size() + value.size() > longest_extra_header) refuse_header(name.substr(0, 64), "is over 16 KiB");
        if (is_framing_header(name)) refuse_header(name, "belongs to the connection, and cannot be set");
        if (!std::ranges::all_of(value, [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); })) {
            refuse_header(name, "contains a control character, or one that is not ASCII");
        }
        const bool is_new = checked.emplace(name, text::strip(value)).second;
        if (!is_new) refuse_header(name, "is given twice");
    }
    return checked;
}

std::optional<std::chrono::duration<double>> requested_wait(const http_headers& headers,
                                                            std::chrono::system_clock::time_point now) {
    using seconds = std::chrono::duration<double>;
    if (const auto amount = parse_wait_amount(header_or_nothing(headers, "retry-after-ms"))) {
        return seconds(*amount / 1000);
    }
    const auto text = header_or_nothing(headers, "retry-after");
    if (text.empty()) return std::nullopt;
    if (const auto amount = parse_wait_amount(text)) return seconds(*amount);
    const auto due = parse_http_date(text);
    if (!due) return std::nullopt;
    const auto sent = parse_http_date(header_or_nothing(headers, "date"));
    return seconds(std::max(0.0, std::difftime(*due, sent.value_or(std::chrono::system_clock::to_time_t(now)))));
}

}  // namespace whilst
