#pragma once

#include <boost/json/value.hpp>

#include <cstdint>
#include <span>
#include <string_view>

/// Reading others' JSON, in which null, absent and of an unexpected type all mean the same.
namespace whilst {

namespace json = boost::json;

/// Null unless `object` is an object with that member.
const json::value& field(const json::value& object, std::string_view name);
std::string_view string_of(const json::value& value);
std::span<const json::value> items_of(const json::value& value);
std::uint64_t count_of(const json::value& value);

}  // namespace whilst
