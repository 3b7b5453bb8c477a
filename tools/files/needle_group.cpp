#include "tools/files/needle_group.hpp"

#include "tools/files/byte_vector.hpp"

#include <algorithm>
#include <bit>
#include <span>

#ifdef __x86_64__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace whilst::tools::files {
namespace {

/// With more than two needles to a bit, ordinary text fits the tables too often.
constexpr std::size_t largest_group = 16;
/// A pass with tables costs about as much as this many for single needles.
constexpr std::size_t smallest_group = 3;

#ifdef __x86_64__
#define WHILST_USES_LOOKUPS [[gnu::target("avx2")]]
using lookup_vector = wide_byte_vector;

bool has_lookups() {
    return __builtin_cpu_supports("avx2");
}

WHILST_USES_LOOKUPS lookup_vector look_up(byte_vector table, lookup_vector indices) {
    return lookup_vector(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(__m128i(table)), __m256i(indices)));
}

WHILST_USES_LOOKUPS lookup_vector high_halves(lookup_vector bytes) {
    return lookup_vector(_mm256_srli_epi16(__m256i(bytes), 4)) & 0xF;
}
#elif defined(__aarch64__)
#define WHILST_USES_LOOKUPS
using lookup_vector = byte_vector;

bool has_lookups() {
    return true;
}

lookup_vector look_up(byte_vector table, lookup_vector indices) {
    return lookup_vector(vqtbl1q_u8(uint8x16_t(table), uint8x16_t(indices)));
}

lookup_vector high_halves(lookup_vector bytes) {
    return lookup_vector(vshrq_n_u8(uint8x16_t(bytes), 4));
}
#else
bool has_lookups() {
    return false;
}
#endif

}  // namespace

std::vector<needle_group> needle_group::share_out(std::vector<needle> needles) {
    // A short needle lets any byte fit its bit after its end, so it should not share the bit with a long one.
    std::ranges::stable_sort(needles, {}, &needle::size);
    std::vector<needle_group> groups;
    for (std::span rest(needles); !rest.empty();) {
        const std::size_t size =
            has_lookups() && rest.size() >= smallest_group ? std::min(rest.size(), largest_group) : 1;
        groups.emplace_back(std::vector(rest.begin(), rest.begin() + static_cast<std::ptrdiff_t>(size)));
        rest = rest.subspan(size);
    }
    return groups;
}

needle_group::needle_group(std::vector<needle> needles) : is_single_(needles.size() == 1) {
    for (std::size_t i = 0; i < needles.size(); ++i) {
        const std::size_t bit = i * bit_count / needles.size();
        const std::size_t fingerprint_at = needles[i].rarest_part(fingerprint_size);
        for (std::size_t place = 0; place < fingerprint_size; ++place) {
            const std::size_t offset = fingerprint_at + place;
            for (unsigned byte = 0; byte < 256; ++byte) {
                if (offset < needles[i].size() && !needles[i].fits(offset, static_cast<char>(byte))) continue;
                by_low_half_[place][byte & 0xFU] |= 1U << bit;
                by_high_half_[place][byte >> 4U] |= 1U << bit;
            }
        }
        members_[bit].push_back({std::move(needles[i]), fingerprint_at});
    }
}

#ifdef WHILST_USES_LOOKUPS
WHILST_USES_LOOKUPS std::size_t needle_group::next_candidate(std::string_view text, std::size_t at) const {
    constexpr std::size_t width = sizeof(lookup_vector);
    for (; at + width + fingerprint_size <= text.size(); at += width) {
        lookup_vector bits = ~lookup_vector{};
#pragma GCC unroll 4
        for (std::size_t place = 0; place < fingerprint_size; ++place) {
            lookup_vector bytes;
            std::memcpy(&bytes, text.data() + at + place, width);
            bits &= look_up(std::bit_cast<byte_vector>(by_low_half_[place]), bytes & 0xF) &
                    look_up(std::bit_cast<byte_vector>(by_high_half_[place]), high_halves(bytes));
        }
        if (any_set(bits)) return at + static_cast<std::size_t>(std::countr_zero(as_bits<lookup_vector>(bits != 0)));
    }
    return at;
}
#else
std::size_t needle_group::next_candidate(std::string_view /*text*/, std::size_t at) const {
    return at;
}
#endif

unsigned needle_group::bits_that_fit(std::string_view rest) const {
    unsigned bits = 0xFF;
    for (std::size_t place = 0; place < std::min(fingerprint_size, rest.size()); ++place) {
        const auto byte = static_cast<unsigned char>(rest[place]);
        bits &= by_low_half_[place][byte & 0xFU] & by_high_half_[place][byte >> 4U];
    }
    return bits;
}

std::size_t needle_group::find(std::string_view text, std::size_t from) const {
    if (is_single_) return members_[0][0].sought.find(text, from);
    std::size_t misses = 0;
    for (std::size_t at = from; at < text.size(); ++at) {
        if (has_lookups()) at = next_candidate(text, at);
        for (unsigned bits = bits_that_fit(text.substr(at)); bits != 0; bits &= bits - 1) {
            for (const auto& [sought, fingerprint_at] : members_[std::countr_zero(bits)]) {
                if (at >= from + fingerprint_at && sought.starts(text.substr(at - fingerprint_at)))
                    return at - fingerprint_at;
                if (are_too_many_misses(++misses, at - from)) return at;
            }
        }
    }
    return std::string_view::npos;
}

}  // namespace whilst::tools::files
