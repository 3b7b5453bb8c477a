#pragma once

#include <string>
#include <string_view>

namespace whilst {

std::string to_base64(std::string_view bytes);
/// Throws `invalid_arguments`.
std::string from_base64(std::string_view text);

}  // namespace whilst
