#pragma once

#include "runtime/model/failure.hpp"

#include <chrono>
#include <optional>

namespace whilst {

/// The wait that a response asks for: `retry-after-ms`, or else `Retry-After` as seconds or as an HTTP date. A date is
/// measured from the response's own `Date`, since the two machines' clocks may differ, or else from `now`.
std::optional<std::chrono::duration<double>> requested_wait(const http_headers& headers,
                                                            std::chrono::system_clock::time_point now);

}  // namespace whilst
