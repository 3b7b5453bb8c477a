#include "runtime/net/retry_after.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>
#include <iomanip>
#include <sstream>

namespace whilst {
namespace {

std::string_view header_or_nothing(const http_headers& headers, std::string_view name) {
    const auto found = headers.find(name);
    return found == headers.end() ? std::string_view() : found->second;
}

std::optional<double> parse_wait_amount(std::string_view text) {
    double amount = 0;
    const auto* const end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data(), end, amount);
    if (parsed.ec != std::errc{} || parsed.ptr != end || !std::isfinite(amount) || amount < 0) return std::nullopt;
    return amount;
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
