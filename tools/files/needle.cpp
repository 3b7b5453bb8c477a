#include "tools/files/needle.hpp"

#include "tools/files/byte_vector.hpp"
#include "tools/files/letter_cases.hpp"

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

namespace whilst::tools::files {
namespace {

/// Bounds the work at each place in a repetitive text.
constexpr std::size_t longest_needle = 32;

/// Roughly, the bits of information that `byte` carries in source code and prose.
int rarity_of(char byte) {
    // All the letters of an alphabet share one or two first bytes.
    if (static_cast<unsigned char>(byte) >= 0xC0) return 3;
    constexpr std::array<std::string_view, 5> commonest_first{" ", "etaoinsr", "_lcdpum,0\t", "fhgb()./*:-=1\"",
                                                              "vywxk;2<>{}'"};
    const auto has_byte = [byte](std::string_view group) { return group.find(byte) != std::string_view::npos; };
    return 3 + static_cast<int>(std::ranges::find_if(commonest_first, has_byte) - commonest_first.begin());
}

int rarity_of_all(std::string_view bytes) {
    return std::transform_reduce(bytes.begin(), bytes.end(), 0, std::plus{}, rarity_of);
}

}  // namespace

needle::needle(std::string_view literal) {
    const std::string upper = upper_case_of_same_size(literal);
    for (std::size_t i = 0; i < std::min(literal.size(), longest_needle); ++i) {
        wanted_ += static_cast<char>(literal[i] | upper[i]);
        ignored_ += static_cast<char>(literal[i] ^ upper[i]);
    }
    std::vector<std::size_t> offsets(wanted_.size());
    std::iota(offsets.begin(), offsets.end(), 0);
    std::ranges::stable_sort(offsets, std::greater{}, [&](std::size_t at) { return rarity_of(wanted_[at]); });
    for (std::size_t i = 0; i < probes_.size(); ++i) probes_[i] = offsets[i % offsets.size()];
}

std::size_t needle::find(std::string_view text, std::size_t from) const {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) return find_with_avx2(text, from);
#endif
    return find_portably(text, from);
}

/// Inlined, so that it is compiled for its caller's instruction set. Wide vectors cannot be passed to helpers.
template <typename Vector>
[[gnu::always_inline]] inline std::size_t needle::find_with(std::string_view text, std::size_t from) const {
    constexpr std::size_t width = sizeof(Vector);
    const std::size_t places = text.size() + 1 - std::min(wanted_.size(), text.size() + 1);
    Vector ignored[probe_count];
    Vector wanted[probe_count];
    for (std::size_t i = 0; i < probe_count; ++i) {
        ignored[i] = Vector{} + static_cast<signed char>(ignored_[probes_[i]]);
        wanted[i] = Vector{} + static_cast<signed char>(wanted_[probes_[i]]);
    }
    const auto probes = probes_;
    const std::size_t start = from;
    std::size_t misses = 0;
    for (; from + 2 * width <= places; from += 2 * width) {
        Vector fits[2]{~Vector{}, ~Vector{}};
#pragma GCC unroll 8
        for (std::size_t i = 0; i < 2 * probe_count; ++i) {
            Vector bytes;
            std::memcpy(&bytes, text.data() + from + i % 2 * width + probes[i / 2], width);
            fits[i % 2] &= (bytes | ignored[i / 2]) == wanted[i / 2];
        }
        if (!any_set<Vector>(fits[0] | fits[1])) continue;
        for (auto bits = as_bits<Vector>(fits[0]) | as_bits<Vector>(fits[1]) << width; bits != 0; bits &= bits - 1) {
            const std::size_t at = from + static_cast<std::size_t>(std::countr_zero(bits));
            if (starts_at(text.data() + at) || are_too_many_misses(++misses, at - start)) return at;
        }
    }
    for (; from < places; ++from) {
        if (starts_at(text.data() + from)) return from;
    }
    return std::string_view::npos;
}

std::size_t needle::find_portably(std::string_view text, std::size_t from) const {
    return find_with<byte_vector>(text, from);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] std::size_t needle::find_with_avx2(std::string_view text, std::size_t from) const {
    return find_with<wide_byte_vector>(text, from);
}
#endif

int needle::rarity() const {
    return rarity_of_all(wanted_);
}

std::size_t needle::rarest_part(std::size_t size) const {
    const auto rarity_from = [&](std::size_t at) { return rarity_of_all(std::string_view(wanted_).substr(at, size)); };
    std::size_t rarest = 0;
    for (std::size_t at = 1; at + size <= wanted_.size(); ++at) {
        if (rarity_from(at) > rarity_from(rarest)) rarest = at;
    }
    return rarest;
}

bool needle::starts_at(const char* place) const {
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
        if (!fits(i, place[i])) return false;
    }
    return true;
}

}  // namespace whilst::tools::files
