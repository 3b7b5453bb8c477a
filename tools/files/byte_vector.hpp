#pragma once

#include <boost/endian/conversion.hpp>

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

/// A bit for each byte of a comparison's result, with the first byte's lowest.
template <typename Vector>
[[gnu::always_inline]] inline std::uint64_t as_bits(const Vector& flags) {
    std::array<unsigned char, sizeof(Vector)> bytes{};
    std::memcpy(bytes.data(), &flags, sizeof flags);
    std::uint64_t bits = 0;
#pragma GCC unroll 4
    for (std::size_t at = 0; at < bytes.size(); at += 8) {
        // Each byte keeps a bit of its own, and the product sums them in its top byte.
        const std::uint64_t word = boost::endian::load_little_u64(&bytes[at]) & 0x8040'2010'0804'0201U;
        bits |= (word * 0x0101'0101'0101'0101U >> 56U) << at;
    }
    return bits;
}

}  // namespace whilst::tools::files
