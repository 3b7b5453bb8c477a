#include "model/payload.hpp"

#include <whilst/text.hpp>

#include <boost/json/parse.hpp>

#include <charconv>
#include <string>

namespace whilst {
namespace {

constexpr std::size_t unicode_escape_size = 6;
constexpr unsigned leading_surrogate = 0xD800;
constexpr unsigned trailing_surrogate = 0xDC00;

/// Whether `text` starts with an escape for a surrogate of the given half.
bool starts_with_surrogate(std::string_view text, unsigned half) {
    if (text.size() < unicode_escape_size || !text.starts_with("\\u")) return false;
    unsigned unit = 0;
    std::from_chars(text.data() + 2, text.data() + unicode_escape_size, unit, 16);
    return (unit & 0xFC00U) == half;
}

// Servers whose strings are UTF-16 can cut a reply inside a pair, and Boost.JSON 1.81 has no option to accept that.
std::string without_lone_surrogates(std::string text) {
    for (auto at = text.find('\\'); at != std::string::npos; at = text.find('\\', at + 2)) {
        const auto rest = std::string_view(text).substr(at);
        const bool leads = starts_with_surrogate(rest, leading_surrogate);
        if (leads && starts_with_surrogate(rest.substr(unicode_escape_size), trailing_surrogate)) {
            at += unicode_escape_size;
        } else if (leads || starts_with_surrogate(rest, trailing_surrogate)) {
            text.replace(at, unicode_escape_size, "\\ufffd");
        }
    }
    return text;
}

}  // namespace

json::value parse_payload(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage) {
    json::parse_options options;
    options.max_depth = payload_depth_limit;
    auto payload = json::parse(text, failure, storage, options);
    if (!failure) return payload;
    return json::parse(without_lone_surrogates(text::valid_utf8(text)), failure, std::move(storage), options);
}

const json::value& field(const json::value& object, std::string_view name) {
    static const json::value absent;
    const auto* member = object.is_object() ? object.get_object().if_contains(name) : nullptr;
    return member != nullptr ? *member : absent;
}

std::string_view string_of(const json::value& value) {
    return value.is_string() ? std::string_view(value.get_string()) : std::string_view();
}

std::span<const json::value> items_of(const json::value& value) {
    if (!value.is_array()) return {};
    return {value.get_array().data(), value.get_array().size()};
}

std::uint64_t count_of(const json::value& value) {
    boost::system::error_code not_a_count;
    const auto count = value.to_number<std::uint64_t>(not_a_count);
    return not_a_count ? 0 : count;
}

}  // namespace whilst
