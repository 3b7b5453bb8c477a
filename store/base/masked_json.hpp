#pragma once

#include <boost/json/value.hpp>

#include <span>
#include <string>

namespace whilst {

/// A copy that is safe to serialise: its strings are valid UTF-8 and have no secret. Masking afterwards would miss a
/// secret that JSON escapes.
boost::json::value masked(const boost::json::value& value, std::span<const std::string> secrets);

}  // namespace whilst
