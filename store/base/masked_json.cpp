#include "store/base/masked_json.hpp"

#include <whilst/text.hpp>

#include <cmath>

namespace whilst {

namespace json = boost::json;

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
