#pragma once

#include <string_view>

namespace whilst {

/// The keeper program, carried inside the library so that a host is one file.
std::string_view keeper_image();

}  // namespace whilst
