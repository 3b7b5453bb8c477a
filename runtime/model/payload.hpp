#pragma once

#include "store/base/json_fields.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace whilst {

inline constexpr std::size_t payload_depth_limit = 32;

/// Parses `text`. Its strings may hold parts of characters, for `mended`.
json::value parse_payload(std::string_view text, boost::system::error_code& failure, json::storage_ptr storage = {});

}  // namespace whilst
