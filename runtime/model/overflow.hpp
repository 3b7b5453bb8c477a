#pragma once

#include <cstddef>
#include <string_view>

/// How providers say that a request is too long.
namespace whilst {

/// `words` are the error's code, type and message.
bool speaks_of_overflow(std::string_view words);

/// The context window that an overflow's message states, in tokens, or 0.
std::size_t stated_window(std::string_view message);

}  // namespace whilst
