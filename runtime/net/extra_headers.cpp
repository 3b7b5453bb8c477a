#include "runtime/net/extra_headers.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/trim.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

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

}  // namespace

http_headers checked_extra_headers(const std::map<std::string, std::string>& given) {
    http_headers checked;
    for (const auto& [typed, value] : given) {
        const std::string name = boost::to_lower_copy(typed, std::locale::classic());
        // Not quoted, since it may be a whole line with its value.
        if (!is_header_name(name)) refuse_header("name", "is empty, or has a space, a colon or the like in it");
        if (name.size() + value.size() > longest_extra_header) refuse_header(name.substr(0, 64), "is over 16 KiB");
        if (is_framing_header(name)) refuse_header(name, "belongs to the connection, and cannot be set");
        if (!std::ranges::all_of(value, [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); })) {
            refuse_header(name, "contains a control character, or one that is not ASCII");
        }
        const bool is_new = checked.emplace(name, boost::trim_copy_if(value, boost::is_any_of(" \t"))).second;
        if (!is_new) refuse_header(name, "is given twice");
    }
    return checked;
}

}  // namespace whilst
