#include "store/base/json_fields.hpp"

#include <whilst/text.hpp>

#include <cmath>

namespace whilst {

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

json::value masked(const json::value& value, std::span<const std::string> secrets) {
    const auto clean = [secrets](std::string_view raw) { return text::mask(text::valid_utf8(raw), secrets); };
    if (const auto* string = value.if_string()) return json::string(clean(*string));
    if (const auto* fields = value.if_object()) {
        json::object cleaned;
        for (const auto& field : *fields) cleaned[clean(field.key())] = masked(field.value(), secrets);
        return cleaned;
    }
    if (const auto* items = value.if_array()) {
        json::array cleaned;
        for (const auto& item : *items) cleaned.push_back(masked(item, secrets));
        return cleaned;
    }
    // A model can write 1e999, which has no spelling once it is a double.
    if (value.is_double() && !std::isfinite(value.get_double())) return nullptr;
    return value;
}

}  // namespace whilst
