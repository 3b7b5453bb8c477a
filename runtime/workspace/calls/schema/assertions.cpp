#include "runtime/workspace/calls/schema/checker.hpp"

#include <boost/json/serialize.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace whilst::json_schema {
namespace {

// Each pair of items is compared.
constexpr std::size_t most_unique_items = 1000;

using value_ref = const json::value&;

// Wide enough for any 64-bit integer.
long double number(value_ref value) {
    return value.to_number<long double>();
}

/// Unlike `==`, it takes 1 and 1.0 for the same.
bool same(value_ref one, value_ref other) {
    if (one.is_number() && other.is_number()) return number(one) == number(other);
    if (one.is_array() && other.is_array()) return std::ranges::equal(one.get_array(), other.get_array(), same);
    if (!one.is_object() || !other.is_object()) return one == other;
    return one.get_object().size() == other.get_object().size() &&
           std::ranges::all_of(one.get_object(), [&](const json::key_value_pair& member) {
               const auto* counterpart = other.get_object().if_contains(member.key());
               return counterpart != nullptr && same(member.value(), *counterpart);
           });
}

bool has_type(value_ref value, value_ref type) {
    if (const auto* several = type.if_array()) {
        return std::ranges::any_of(*several, [&](value_ref one) { return has_type(value, one); });
    }
    if (type == "string") return value.is_string();
    if (type == "boolean") return value.is_bool();
    // Only what a tool can read as one.
    if (type == "integer") return value.is_int64();
    if (type == "number") return value.is_number();
    if (type == "array") return value.is_array();
    if (type == "object") return value.is_object();
    if (type == "null") return value.is_null();
    throw std::runtime_error(json::serialize(type) + " is not a type");
}

bool is_among(value_ref value, value_ref choices) {
    return std::ranges::any_of(choices.as_array(), [&](value_ref one) { return same(value, one); });
}

// A double holds neither 19.99 nor 0.01 exactly.
bool is_multiple(value_ref value, value_ref step) {
    return !value.is_number() ||
           std::abs(std::remainder(number(value), number(step))) <= std::abs(number(value)) * 1e-15L;
}

bool is_unique(value_ref value, value_ref wanted) {
    if (!value.is_array() || !wanted.as_bool()) return true;
    const json::array& items = value.get_array();
    for (const auto* item = items.begin(); item != items.end(); ++item) {
        if (std::any_of(items.begin(), item, [&](value_ref earlier) { return same(*item, earlier); })) return false;
    }
    return true;
}

/// A number itself, and the length of anything else.
long double magnitude(value_ref value) {
    if (value.is_number()) return number(value);
    if (value.is_array()) return value.get_array().size();
    if (value.is_object()) return value.get_object().size();
    const auto begins_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
    return std::ranges::count_if(value.get_string(), begins_character);
}

/// A bound holds only for values of its own kind.
template <json::kind Kind, typename Compare>
bool is_in_bound(value_ref value, value_ref bound) {
    const json::kind given = value.is_number() ? json::kind::double_ : value.kind();
    return given != Kind || Compare()(magnitude(value), number(bound));
}

struct assertion {
    std::string_view keyword;
    bool (*holds)(value_ref value, value_ref wanted);
    std::string_view wording;
};

using at_least = std::greater_equal<>;
using at_most = std::less_equal<>;
constexpr assertion assertions[]{
    {"type", has_type, "must be of type {}"},
    {"enum", is_among, "must be one of {}"},
    {"const", same, "must be {}"},
    {"minimum", is_in_bound<json::kind::double_, at_least>, "must be at least {}"},
    {"maximum", is_in_bound<json::kind::double_, at_most>, "must be at most {}"},
    {"exclusiveMinimum", is_in_bound<json::kind::double_, std::greater<>>, "must be more than {}"},
    {"exclusiveMaximum", is_in_bound<json::kind::double_, std::less<>>, "must be less than {}"},
    {"multipleOf", is_multiple, "must be a multiple of {}"},
    {"minLength", is_in_bound<json::kind::string, at_least>, "must have at least {} character(s)"},
    {"maxLength", is_in_bound<json::kind::string, at_most>, "must have at most {} character(s)"},
    {"minItems", is_in_bound<json::kind::array, at_least>, "must have at least {} item(s)"},
    {"maxItems", is_in_bound<json::kind::array, at_most>, "must have at most {} item(s)"},
    {"minProperties", is_in_bound<json::kind::object, at_least>, "must have at least {} key(s)"},
    {"maxProperties", is_in_bound<json::kind::object, at_most>, "must have at most {} key(s)"},
    {"uniqueItems", is_unique, "must not repeat an item"}};

}  // namespace

std::optional<std::string> unmet_assertion(const json::value& value, const json::object& schema, document& whole) {
    const auto* unique = schema.if_contains("uniqueItems");
    if (unique != nullptr && *unique == true && value.is_array() && value.get_array().size() > most_unique_items) {
        return fmt::format("must have at most {} item(s)", most_unique_items);
    }
    for (const auto& [keyword, holds, wording] : assertions) {
        const auto* wanted = schema.if_contains(keyword);
        if (wanted == nullptr || holds(value, *wanted)) continue;
        return fmt::format(fmt::runtime(wording),
                           wanted->is_double() ? fmt::to_string(wanted->get_double()) : json::serialize(*wanted));
    }
    const auto* pattern = value.is_string() ? schema.if_contains("pattern") : nullptr;
    if (pattern == nullptr || whole.matches(pattern->as_string(), value.get_string()).value_or(true)) return {};
    return "must match the pattern " + json::serialize(*pattern);
}

}  // namespace whilst::json_schema
