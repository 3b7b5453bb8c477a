#include "store/base/ids.hpp"

#include <boost/uuid/name_generator_sha1.hpp>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>

#include <algorithm>
#include <charconv>

namespace whilst::store {
namespace {

constexpr std::string_view handle_prefix = "bg_";
constexpr std::size_t handle_digits = 4;

}  // namespace

std::string random_uuid() {
    return to_string(boost::uuids::random_generator()());
}

std::string derived_uuid(std::string_view name) {
    return to_string(boost::uuids::name_generator_sha1(boost::uuids::ns::oid())(name.data(), name.size()));
}

bool is_uuid(std::string_view text) {
    constexpr std::string_view shape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    return std::ranges::equal(text, shape, [](char c, char wanted) {
        return wanted == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
    });
}

std::string format_handle(std::uint64_t number) {
    const std::string digits = std::to_string(number);
    return std::string(handle_prefix).append(handle_digits - std::min(handle_digits, digits.size()), '0') + digits;
}

std::optional<std::uint64_t> parse_handle(std::string_view text) {
    if (!text.starts_with(handle_prefix)) return std::nullopt;
    std::uint64_t number = 0;
    std::from_chars(text.data() + handle_prefix.size(), text.data() + text.size(), number);
    return format_handle(number) == text ? std::optional(number) : std::nullopt;
}

}  // namespace whilst::store
