#pragma once

#include "runtime/model/failure.hpp"

namespace whilst {

/// The user's headers, with names in lower case and values trimmed. Throws `invalid_configuration` for one that could
/// add a line to a request or change how it is framed. The message never quotes a value.
http_headers checked_extra_headers(const std::map<std::string, std::string>& given);

}  // namespace whilst
