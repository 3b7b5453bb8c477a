#include "runtime/workspace/calls/schema/arguments.hpp"

#include "runtime/workspace/calls/schema/checker.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <boost/json/parse.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace whilst {
namespace json_schema {
namespace {

bool lists(const json::object& schema, std::string_view keyword, std::string_view name) {
    const auto is_it = [&](const json::value& one) { return one.is_string() && one.get_string() == name; };
    return std::ranges::any_of(list_at(schema, keyword), is_it);
}

// A model can write 1e999, which the parser takes for infinity.
void require_finite(const json::value& value, std::string_view key) {
    if (const auto* items = value.if_array()) {
        for (const auto& item : *items) require_finite(item, key);
    } else if (const auto* members = value.if_object()) {
        for (const auto& member : *members) require_finite(member.value(), member.key());
    } else if (value.is_double() && !std::isfinite(value.get_double())) {
        throw error(errc::invalid_arguments, fmt::format("{} must be a finite number", text::head(key, 200)));
    }
}

void tidy(json::value& value, const json::object& schema, document& whole);

void tidy_by(json::value& value, const json::value* node, document& whole) {
    const bool may_change = value.is_structured() || value.is_double() || (whole.converts_text && value.is_string());
    if (may_change && node != nullptr && node->is_object()) tidy(value, node->get_object(), whole);
}

void tidy_members(json::object& members, const json::object& schema, document& whole) {
    const json::object& properties = object_at(schema, "properties");
    for (const auto& property : properties) {
        const auto* given = members.if_contains(property.key());
        if (given && given->is_null() && !lists(schema, "required", property.key())) members.erase(property.key());
    }
    for (auto& [key, member] : members) {
        const auto* named = properties.if_contains(key);
        tidy_by(member, named != nullptr ? named : schema.if_contains("additionalProperties"), whole);
    }
}

/// Text that can mean only one value of the type that is wanted becomes that value.
void convert_text(json::value& value, const json::object& schema) {
    if (!schema.contains("type") || lists(schema, "type", "string")) return;
    const std::string written(text::strip(value.get_string()));
    const bool wants_flag = lists(schema, "type", "boolean");
    boost::system::error_code not_json;
    const json::value meant = json::parse(wants_flag ? text::lower_case(written) : written, not_json);
    const bool wants_number = lists(schema, "type", "number") || lists(schema, "type", "integer");
    const bool wants_list = lists(schema, "type", "array");
    if ((meant.is_bool() && wants_flag) || (meant.is_number() && wants_number) || (meant.is_array() && wants_list) ||
        (meant.is_object() && lists(schema, "type", "object"))) {
        value = meant;
    } else if (wants_list && !written.empty()) {
        value = json::array(1, value);
    }
}

/// Removes optional nulls, and makes integers of whole numbers.
void tidy(json::value& value, const json::object& schema, document& whole) {
    if (const auto* reference = schema.if_contains("$ref")) {
        whole.follow(*reference, [&](const json::value& target) { tidy_by(value, &target, whole); });
    }
    for (const char* keyword : {"allOf", "anyOf", "oneOf", "then", "else"}) {
        for (const auto& branch : list_at(schema, keyword)) tidy_by(value, &branch, whole);
    }
    if (whole.converts_text && value.is_string()) convert_text(value, schema);
    if (auto* members = value.if_object()) {
        tidy_members(*members, schema, whole);
    } else if (auto* items = value.if_array()) {
        for (std::size_t i = 0; i < items->size(); ++i) tidy_by((*items)[i], item_schema(schema, i), whole);
    } else if (value.is_double() && lists(schema, "type", "integer") && std::abs(value.get_double()) <= 0x1p53) {
        const auto integer = static_cast<std::int64_t>(value.get_double());
        if (static_cast<double>(integer) == value.get_double()) value = integer;
    }
}

void tidy_and_check(json::object& arguments, const json::object& schema) {
    document whole(schema);
    json::value tidied = arguments;
    require_finite(tidied, "");
    tidy(tidied, schema, whole);
    auto wrong = first_problem(tidied, schema, whole);
    // A null that is optional in one part of a schema may be required by another.
    if (wrong && !first_problem(arguments, schema, whole)) return;
    if (wrong) {
        whole.converts_text = true;
        tidy(tidied, schema, whole);
        require_finite(tidied, "");
        wrong = first_problem(tidied, schema, whole);
    }
    if (wrong) throw error(errc::invalid_arguments, *wrong);
    arguments = std::move(tidied.get_object());
}

}  // namespace
}  // namespace json_schema

json::object parse_arguments(std::string_view text) {
    boost::system::error_code failure;
    auto parsed = json::parse(text.empty() ? "{}" : text, failure);
    if (failure) throw error(errc::invalid_json, "the arguments are not valid JSON: " + failure.message());
    // Some servers encode the arguments twice.
    if (parsed.is_string()) parsed = json::parse(std::string(parsed.get_string()), failure);
    if (!parsed.is_object()) throw error(errc::invalid_arguments, "the arguments must be a JSON object");
    return std::move(parsed.get_object());
}

void validate_arguments(json::object& arguments, const json::object& schema) {
    try {
        json_schema::tidy_and_check(arguments, schema);
    } catch (const error&) {
        throw;
    } catch (const std::exception& failure) {
        throw error(errc::invalid_configuration, fmt::format("the tool's schema cannot be used: {}", failure.what()));
    }
}

}  // namespace whilst
