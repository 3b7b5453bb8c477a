#include "store/base/json_fields.hpp"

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

}  // namespace whilst
