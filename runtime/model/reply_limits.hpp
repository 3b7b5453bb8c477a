#pragma once

#include <cstddef>

namespace whilst {

/// How large one reply may be. docs/providers.md states these.
struct reply_limits {
    /// The whole stream. Framing takes some 300 bytes a token, so this leaves room for the longest outputs on offer.
    std::size_t stream_bytes = std::size_t{256} << 20U;
    std::size_t event_bytes = std::size_t{16} << 20U;
    /// What is kept: text, reasoning and calls.
    std::size_t content_bytes = std::size_t{16} << 20U;
    std::size_t calls = 16'384;
    /// What is read of a body that is not an event stream.
    std::size_t error_bytes = std::size_t{64} << 10U;
};

}  // namespace whilst
