#pragma once

#include <array>
#include <cstdint>
#include <cstring>

namespace whilst::tools::files {

/// Bytes that one instruction compares at once: SSE2 on x86-64 and NEON on ARM, which every such processor has.
using byte_vector [[gnu::vector_size(16)]] = signed char;
/// Only for code that is compiled for AVX2.
using wide_byte_vector [[gnu::vector_size(32)]] = signed char;

inline byte_vector load_vector(const char* from) {
    byte_vector bytes;
    std::memcpy(&bytes, from, sizeof bytes);
    return bytes;
}

template <typename Vector>
[[gnu::always_inline]] inline bool any_set(const Vector& bytes) {
    std::array<std::uint64_t, sizeof(Vector) / 8> words{};
    std::memcpy(words.data(), &bytes, sizeof bytes);
    std::uint64_t all = 0;
#pragma GCC unroll 4
    for (const std::uint64_t word : words) all |= word;
    return all != 0;
}

}  // namespace whilst::tools::files
