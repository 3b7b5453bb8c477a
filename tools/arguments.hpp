#pragma once

#include <whilst/job.hpp>

#include <boost/json/parse.hpp>

#include <cmath>
#include <optional>
#include <string>
#include <string_view>

/// Reading arguments that the pipeline has already checked against the tool's schema.
namespace whilst::tools {

/// A schema for an object with only these properties, which are given as JSON text.
inline json::object object_schema(std::string_view properties, std::initializer_list<std::string_view> required) {
    return {{"type", "object"},
            {"properties", json::parse(properties)},
            {"required", json::array(required.begin(), required.end())},
            {"additionalProperties", false}};
}

/// Empty if the argument is absent.
inline std::string_view string_argument(const json::object& arguments, std::string_view name) {
    const auto* found = arguments.if_contains(name);
    return found != nullptr ? std::string_view(found->as_string()) : std::string_view();
}

inline std::optional<bool> flag_argument(const json::object& arguments, std::string_view name) {
    const auto* found = arguments.if_contains(name);
    return found != nullptr ? std::optional(found->as_bool()) : std::nullopt;
}

inline std::optional<duration> seconds_argument(const json::object& arguments, std::string_view name) {
    constexpr double ten_years = 10 * 365 * 86400.0;  // As good as never, and no clock overflows on it.
    const auto* found = arguments.if_contains(name);
    if (found == nullptr) return std::nullopt;
    return std::chrono::ceil<duration>(std::chrono::duration<double>(std::fmin(found->to_number<double>(), ten_years)));
}

}  // namespace whilst::tools
