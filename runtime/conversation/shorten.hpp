#pragma once

#include "runtime/conversation/history.hpp"

#include <functional>
#include <string>

namespace whilst {

/// Saves text that is about to be cut, and gives the name of its file, or nothing if it could not.
using text_saver = std::function<std::string(const std::string&)>;

/// Cuts the middles out of the longest of `entries` until together they take about `budget` bytes on the wire.
/// JSON stays JSON, with its long strings cut. True if anything changed.
bool shorten(std::vector<history_entry>& entries, std::size_t budget, const text_saver& save);

}  // namespace whilst
