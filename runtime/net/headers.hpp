#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

namespace whilst {

/// Names are in lower case.
using http_headers = std::map<std::string, std::string, std::less<>>;

/// The user's headers, with names in lower case and values trimmed. Throws `invalid_configuration` for one that could
/// add a line to a request or change how it is framed. The message never quotes a value.
http_headers checked_extra_headers(const std::map<std::string, std::string>& given);

/// The wait that a response asks for: `retry-after-ms`, or else `Retry-After` as seconds or as an HTTP date. A date is
/// measured from the response's own `Date`, since the two machines' clocks may differ, or else from `now`.
std::optional<std::chrono::duration<double>> requested_wait(const http_headers& headers,
                                                            std::chrono::system_clock::time_point now);

}  // namespace whilst
