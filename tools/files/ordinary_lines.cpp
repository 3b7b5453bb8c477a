#include "tools/files/ordinary_lines.hpp"

#include "tools/files/byte_vector.hpp"
#include "tools/files/line_endings.hpp"

#include <whilst/text.hpp>

#include <algorithm>
#include <bit>

// Every byte that grep reads passes through here, and to decode Russian or Chinese would cost ten times the search. So
// each byte is first compared with the two before it, a vector at a time, and only what that leaves in doubt is
// decoded.
namespace whilst::tools::files {
namespace {

constexpr std::size_t block_size = 256;
constexpr std::size_t look_back = 2;

/// A byte beyond ASCII as a vector holds it. Those keep their order, and are all less than any ASCII one.
constexpr signed char high(unsigned byte) {
    return static_cast<signed char>(byte);
}

/// Flags in `doubts` the bytes at `place` that UTF-8 does not allow there, or that may end `ſ` or the kelvin sign, or
/// start a character of four bytes.
template <typename Vector>
[[gnu::always_inline]] inline void flag_doubts(const char* place, Vector& doubts) {
    Vector back[look_back + 1];
#pragma GCC unroll 4
    for (std::size_t i = 0; i <= look_back; ++i) std::memcpy(&back[i], place - i, sizeof(Vector));
    const Vector& bytes = back[0];
    const Vector must_continue = ((back[1] & high(0xC0)) == high(0xC0)) | ((back[2] & high(0xE0)) == high(0xE0));
    doubts |= must_continue ^ (bytes < high(0xC0));
    doubts |= ((bytes & high(0xFE)) == high(0xC0)) | ((bytes & high(0xF0)) == high(0xF0));
    // After E0, a low byte makes too long a form. After ED, a high one makes a surrogate.
    doubts |= back[1] == (bytes < high(0xA0) ? high(0xE0) : high(0xED));
    doubts |= ((back[1] == high(0xC5)) & (bytes == high(0xBF))) | ((back[1] == high(0x84)) & (bytes == high(0xAA)));
}

/// The offset of the first byte of `block` that is in doubt. There must be one.
std::size_t first_doubt(const char* block) {
    for (std::size_t part = 0;; part += sizeof(byte_vector)) {
        byte_vector doubts{};
        flag_doubts(block + part, doubts);
        if (any_set(doubts)) return part + static_cast<std::size_t>(std::countr_zero(as_bits(doubts)));
    }
}

/// Whether the block at `at` is ordinary, with the characters that cross its edges.
bool decodes_as_ordinary(std::string_view lines, std::size_t at) {
    const auto continues = [lines](std::size_t i) { return static_cast<signed char>(lines[i]) < high(0xC0); };
    std::size_t start = at - std::min<std::size_t>(at, 1);
    while (start > 0 && continues(start)) --start;
    std::size_t end = std::min(at + block_size, lines.size());
    while (end < lines.size() && continues(end)) ++end;
    const std::string_view part = lines.substr(start, end - start);
    return text::is_utf8(part) && part.find("\u017F") == std::string_view::npos &&
           part.find("\u212A") == std::string_view::npos;
}

/// Whether `block` is ASCII, and so are the bytes before it that could start a character in it.
[[gnu::always_inline]] inline bool is_ascii(const char* block) {
    byte_vector merged = load_vector(block - look_back);
#pragma GCC unroll 16
    for (std::size_t at = 0; at < block_size; at += sizeof merged) merged |= load_vector(block + at);
    return !any_set(merged < 0);
}

/// Inlined, so that it is compiled for its caller's instruction set.
template <typename Vector>
[[gnu::always_inline]] inline std::string_view ordinary_start_with(std::string_view lines) {
    std::array<char, look_back + block_size> padded{};
    // The place after the last byte counts, as it shows a character that is cut short.
    for (std::size_t at = 0; at <= lines.size(); at += block_size) {
        const char* block = lines.data() + at;
        if (at == 0 || at + block_size > lines.size()) {
            const std::size_t before = std::min(at, look_back);
            padded.fill('\0');
            lines.copy(&padded[look_back - before], before + block_size, at - before);
            block = &padded[look_back];
        }
        if (is_ascii(block)) continue;
        Vector doubts{};
        for (std::size_t part = 0; part < block_size; part += sizeof doubts) flag_doubts(block + part, doubts);
        if (any_set(doubts) && !decodes_as_ordinary(lines, at))
            return lines.substr(0, start_of_line(lines, at + first_doubt(block)));
    }
    return lines;
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::string_view ordinary_start_with_avx2(std::string_view lines) {
    return ordinary_start_with<wide_byte_vector>(lines);
}
#endif

}  // namespace

std::string_view ordinary_start(std::string_view lines) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return ordinary_start_with_avx2(lines);
#endif
    return ordinary_start_portably(lines);
}

std::string_view ordinary_start_portably(std::string_view lines) {
    return ordinary_start_with<byte_vector>(lines);
}

}  // namespace whilst::tools::files
