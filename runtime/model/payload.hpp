#pragma once

#include <boost/json/value.hpp>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

/// Reading providers' JSON, in which null, absent and of an unexpected type all mean the same.
namespace whilst {

namespace json = boost::json;

inline constexpr std::size_t payload_depth_limit = 32;

/// Parses `text`. Its strings may hold parts of characters, for `mended`.
json::value parse_payload(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage = {});

/// Null unless `object` is an object with that member.
const json::value& field(const json::value& object, std::string_view name);
std::string_view string_of(const json::value& value);
std::span<const json::value> items_of(const json::value& value);
std::uint64_t count_of(const json::value& value);

}  // namespace whilst
