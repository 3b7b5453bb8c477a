#include "calls/schema.hpp"

#include <whilst/error.hpp>
#include <whilst/job.hpp>
#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace whilst {
namespace {

[[noreturn]] void reject_argument(std::string_view name, std::string_view problem) {
    throw error(errc::invalid_arguments, fmt::format("{} {}", text::head(name, 200), problem));
}

bool is_whole_number(const json::value& value) {
    constexpr double largest_exact = 9007199254740992.0;
    if (!value.is_double()) return value.is_int64();
    return std::trunc(value.get_double()) == value.get_double() && std::abs(value.get_double()) <= largest_exact;
}

bool has_type(const json::value& value, const json::value& type) {
    if (type.is_array()) {
        return std::ranges::any_of(type.get_array(), [&](const auto& one) { return has_type(value, one); });
    }
    if (type == "integer") return is_whole_number(value);
    if (type == "number") return value.is_number() && std::isfinite(value.to_number<double>());
    if (type == "boolean") return value.is_bool();
    return type == to_string(value.kind());
}

void check_bounds(double measure, const json::object& schema, const std::string& name, std::string_view lowest,
                  std::string_view highest, std::string_view verb, std::string_view unit) {
    if (const auto* bound = schema.if_contains(lowest); bound != nullptr && measure < bound->to_number<double>()) {
        reject_argument(name, fmt::format("must {} at least {}{}", verb, bound->to_number<double>(), unit));
    }
    if (const auto* bound = schema.if_contains(highest); bound != nullptr && measure > bound->to_number<double>()) {
        reject_argument(name, fmt::format("must {} at most {}{}", verb, bound->to_number<double>(), unit));
    }
}

std::string property_names(const json::object& properties) {
    std::string names;
    for (const auto& one : properties) names.append(names.empty() ? "" : ", ").append(one.key());
    return names.empty() ? "none" : names;
}

void validate_object(json::object& object, const json::object& schema, const std::string& prefix);

void validate_value(json::value& value, const json::object& schema, const std::string& name) {
    if (const auto* type = schema.if_contains("type")) {
        if (!has_type(value, *type)) reject_argument(name, "must be of type " + json::serialize(*type));
        if (value.is_double() && !has_type(json::value(0.5), *type)) value = value.to_number<std::int64_t>();
    }
    if (const auto* choices = schema.if_contains("enum");
        choices && std::ranges::count(choices->as_array(), value) == 0) {
        reject_argument(name, "must be one of " + json::serialize(*choices));
    }
    if (value.is_number()) {
        const auto number = value.to_number<double>();
        check_bounds(number, schema, name, "minimum", "maximum", "be", "");
        if (const auto* floor = schema.if_contains("exclusiveMinimum"); floor && number <= floor->to_number<double>()) {
            reject_argument(name, fmt::format("must be more than {}", floor->to_number<double>()));
        }
    } else if (const auto* string = value.if_string()) {
        const auto starts_character = [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; };
        const auto length = static_cast<double>(std::ranges::count_if(*string, starts_character));
        check_bounds(length, schema, name, "minLength", "maxLength", "have", " character(s)");
    } else if (auto* array = value.if_array()) {
        check_bounds(static_cast<double>(array->size()), schema, name, "minItems", "maxItems", "have", " item(s)");
        const auto* items = schema.if_contains("items");
        for (std::size_t i = 0; items != nullptr && i < array->size(); ++i) {
            validate_value((*array)[i], items->as_object(), fmt::format("{}[{}]", name, i));
        }
    } else if (auto* object = value.if_object()) {
        validate_object(*object, schema, name + ".");
    }
}

void validate_object(json::object& object, const json::object& schema, const std::string& prefix) {
    const json::object none;
    const auto* listed = schema.if_contains("properties");
    const json::object& properties = listed != nullptr ? listed->as_object() : none;
    const auto* additional = schema.if_contains("additionalProperties");

    for (auto& [key, value] : object) {
        const std::string name = prefix + std::string(key);
        if (const auto* property = properties.if_contains(key)) {
            if (!value.is_null()) validate_value(value, property->as_object(), name);
        } else if (additional != nullptr && *additional == false) {
            reject_argument(name, "is not an argument; the arguments are: " + property_names(properties));
        }
    }
    for (const auto& property : properties) {
        const auto* given = object.if_contains(property.key());
        if (given != nullptr && given->is_null()) object.erase(property.key());
    }
    if (const auto* required = schema.if_contains("required")) {
        for (const auto& key : required->as_array()) {
            if (!object.contains(key.as_string())) reject_argument(prefix + key.as_string().c_str(), "is required");
        }
    }
}

}  // namespace

json::object parse_arguments(std::string_view text) {
    boost::system::error_code failure;
    auto parsed = json::parse(text.empty() ? "{}" : text, failure);
    if (failure) throw error(errc::invalid_json, "the arguments are not valid JSON: " + failure.message());
    if (!parsed.is_object()) throw error(errc::invalid_arguments, "the arguments must be a JSON object");
    return std::move(parsed.get_object());
}

void validate_arguments(json::object& arguments, const json::object& schema) {
    validate_object(arguments, schema, "");
}

}  // namespace whilst
