#include "tools/files/ordinary_lines.hpp"

#include "tools/files/byte_vector.hpp"
#include "tools/files/line_endings.hpp"

#include <algorithm>
#include <bit>

// Every byte that grep reads passes through here, so nothing is decoded: for text in Russian or Chinese, that would
// cost ten times the search. Each byte is instead compared with the three before it, a vector at a time.
namespace whilst::tools::files {
namespace {

constexpr std::size_t width = sizeof(byte_vector);
constexpr std::size_t block_size = 4 * width;
constexpr std::size_t look_back = 3;

/// A byte beyond ASCII as a vector holds it. Those keep their order, and are all less than any ASCII one.
constexpr signed char high(unsigned byte) {
    return static_cast<signed char>(byte);
}

/// Flags the bytes at `place` that UTF-8 does not allow there, or that end `ſ` or the kelvin sign.
byte_vector odd_bytes(const char* place) {
    const byte_vector bytes = load_vector(place);
    const byte_vector one_back = load_vector(place - 1);
    const byte_vector two_back = load_vector(place - 2);
    const auto has_bits = [](byte_vector some, unsigned bits) -> byte_vector {
        return (some & high(bits)) == high(bits);
    };
    const byte_vector must_continue =
        has_bits(one_back, 0xC0) | has_bits(two_back, 0xE0) | has_bits(load_vector(place - 3), 0xF0);
    const byte_vector misplaced = must_continue ^ (bytes < high(0xC0));
    const byte_vector never_valid = ((bytes & high(0xFE)) == high(0xC0)) | ((bytes > high(0xF4)) & (bytes < 0));
    // These first bytes allow only some second ones. The others would be too long a form, a surrogate, or too great.
    const byte_vector out_of_range = (one_back == (bytes < high(0xA0) ? high(0xE0) : high(0xED))) |
                                     (one_back == (bytes < high(0x90) ? high(0xF0) : high(0xF4)));
    const byte_vector long_s = (one_back == high(0xC5)) & (bytes == high(0xBF));
    const byte_vector kelvin = (two_back == high(0xE2)) & (one_back == high(0x84)) & (bytes == high(0xAA));
    return misplaced | never_valid | out_of_range | long_s | kelvin;
}

/// A bit for each odd byte of `block`, before which `look_back` bytes must be readable.
std::uint64_t odd_bits(const char* block) {
    byte_vector merged = load_vector(block - look_back);
#pragma GCC unroll 4
    for (std::size_t at = 0; at < block_size; at += width) merged |= load_vector(block + at);
    if (!any_set(merged < 0)) return 0;
    std::uint64_t bits = 0;
    for (std::size_t at = 0; at < block_size; at += width) {
        if (const byte_vector flags = odd_bytes(block + at); any_set(flags)) bits |= as_bits(flags) << at;
    }
    return bits;
}

/// The same for a block at either end of `text`, which is taken to have NULs round it.
std::uint64_t odd_bits_at_edge(std::string_view text, std::size_t at) {
    std::array<char, look_back + block_size> padded{};
    const std::size_t before = std::min(at, look_back);
    text.copy(&padded[look_back - before], before + block_size, at - before);
    return odd_bits(&padded[look_back]);
}

}  // namespace

std::string_view ordinary_start(std::string_view lines) {
    // The place after the last byte counts, as it shows a character that is cut short.
    for (std::size_t at = 0; at <= lines.size(); at += block_size) {
        const bool is_inside = at > 0 && at + block_size <= lines.size();
        const std::uint64_t bits = is_inside ? odd_bits(lines.data() + at) : odd_bits_at_edge(lines, at);
        if (bits != 0)
            return lines.substr(0, start_of_line(lines, at + static_cast<std::size_t>(std::countr_zero(bits))));
    }
    return lines;
}

}  // namespace whilst::tools::files
