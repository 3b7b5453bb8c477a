#pragma once

#include <boost/json/object.hpp>

#include <string_view>

namespace whilst {

/// Parses a call's arguments. Throws `invalid_json`, or `invalid_arguments` if they are not an object.
boost::json::object parse_arguments(std::string_view text);

/// Checks `arguments` against the part of JSON Schema that tools use: type, enum, properties, required,
/// additionalProperties, items and the bounds. A null stands for an absent property and is removed, and a whole number
/// written as `2.0` becomes an integer. Throws `invalid_arguments`, naming the property.
void validate_arguments(boost::json::object& arguments, const boost::json::object& schema);

}  // namespace whilst
