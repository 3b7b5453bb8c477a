#pragma once

#include <boost/json/object.hpp>

#include <string_view>

namespace whilst {

/// Parses a call's arguments. Throws `invalid_json`, or `invalid_arguments` if they are not an object.
boost::json::object parse_arguments(std::string_view text);

/// Checks `arguments` against a JSON Schema: draft 7 with `prefixItems`, less `format` and `dependencies`. A `$ref`
/// must point within the schema, a pattern that RE2 cannot compile is skipped, and `uniqueItems` allows 1,000 items.
/// A null for an optional property stands for its absence and is removed, and `2.0` becomes an integer where one is
/// wanted.
///
/// Throws `invalid_arguments`, naming the property, or `invalid_configuration` if the part of the schema that these
/// arguments need cannot be used.
void validate_arguments(boost::json::object& arguments, const boost::json::object& schema);

}  // namespace whilst
