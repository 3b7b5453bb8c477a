#pragma once

#include <whilst/error.hpp>

#include <boost/json/value.hpp>
#include <boost/json/value_to.hpp>

#include <optional>
#include <string>
#include <string_view>

/// Typed access to JSON objects, with errors (`damaged_file`) that name the field.
namespace whilst::store {

/// Null and absent are alike.
template <typename T>
std::optional<T> optional_field(const boost::json::object& from, std::string_view name) {
    const auto* found = from.if_contains(name);
    if (found == nullptr || found->is_null()) return std::nullopt;
    auto converted = boost::json::try_value_to<T>(*found);
    if (!converted) throw error(errc::damaged_file, "its \"" + std::string(name) + "\" has the wrong type");
    return std::move(*converted);
}

template <typename T>
T field(const boost::json::object& from, std::string_view name) {
    auto found = optional_field<T>(from, name);
    if (!found) throw error(errc::damaged_file, "it has no \"" + std::string(name) + "\"");
    return std::move(*found);
}

template <typename T>
boost::json::value or_null(const std::optional<T>& value) {
    return value ? boost::json::value(*value) : boost::json::value();
}

}  // namespace whilst::store
