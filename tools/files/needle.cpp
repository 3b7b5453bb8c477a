#include "tools/files/needle.hpp"

#include "tools/files/byte_vector.hpp"

#include <boost/endian/conversion.hpp>
#include <utf8proc.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

namespace whilst::tools::files {
namespace {

/// Bounds the work at each place in a repetitive text.
constexpr std::size_t longest_needle = 32;
constexpr char case_bit = 0x20;

/// A character that the tables do not know may have cases in RE2's.
bool lacks_case(utf8proc_int32_t character) {
    const utf8proc_category_t category = utf8proc_category(character);
    return category != UTF8PROC_CATEGORY_CN && category != UTF8PROC_CATEGORY_LL && category != UTF8PROC_CATEGORY_LU &&
           utf8proc_toupper(character) == character && utf8proc_tolower(character) == character;
}

/// The longest run of characters that are ASCII or have no case. The cases of the rest differ by more than one bit.
std::string_view longest_simple_part(std::string_view text) {
    std::string_view longest;
    for (std::size_t start = 0, at = 0; at < text.size();) {
        utf8proc_int32_t character = 0;
        const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data() + at),
                                           static_cast<utf8proc_ssize_t>(text.size() - at), &character);
        at += size > 0 ? static_cast<std::size_t>(size) : 1;
        if (size < 1 || (size > 1 && !lacks_case(character))) start = at;
        if (at - start > longest.size()) longest = text.substr(start, at - start);
    }
    return longest;
}

/// Roughly, the bits of information that `byte` carries in source code and prose.
int rarity_of(char byte) {
    constexpr std::array<std::string_view, 5> commonest_first{" ", "etaoinsr", "_lcdpum,0\t", "fhgb()./*:-=1\"",
                                                              "vywxk;2<>{}'"};
    const auto has_byte = [byte](std::string_view group) { return group.find(byte) != std::string_view::npos; };
    return 3 + static_cast<int>(std::ranges::find_if(commonest_first, has_byte) - commonest_first.begin());
}

}  // namespace

needle::needle(std::string_view literal) {
    for (const char byte : longest_simple_part(literal).substr(0, longest_needle)) {
        const auto lower = static_cast<char>(byte | case_bit);
        const bool is_letter = lower >= 'a' && lower <= 'z';
        wanted_ += is_letter ? lower : byte;
        ignored_ += is_letter ? case_bit : '\0';
    }
    if (wanted_.empty()) {
        wanted_ = "\xFF";
        ignored_ = "\x7F";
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
    for (; from + 2 * width <= places; from += 2 * width) {
        Vector fits[2]{~Vector{}, ~Vector{}};
#pragma GCC unroll 8
        for (std::size_t i = 0; i < 2 * probe_count; ++i) {
            Vector bytes;
            std::memcpy(&bytes, text.data() + from + i % 2 * width + probes[i / 2], width);
            fits[i % 2] &= (bytes | ignored[i / 2]) == wanted[i / 2];
        }
        if (!any_set<Vector>(fits[0] | fits[1])) continue;
        const Vector flags[2]{fits[0], fits[1]};
        const std::size_t found =
            first_confirmed(text.data() + from, {reinterpret_cast<const unsigned char*>(flags), sizeof flags});
        if (found != std::string_view::npos) return from + found;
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

inline std::size_t needle::first_confirmed(const char* places, std::span<const unsigned char> flags) const {
    for (std::size_t word = 0; word < flags.size(); word += 8) {
        auto bits = boost::endian::load_little_u64(&flags[word]) & 0x0101'0101'0101'0101U;
        for (; bits != 0; bits &= bits - 1) {
            const std::size_t at = word + static_cast<std::size_t>(std::countr_zero(bits)) / 8;
            if (starts_at(places + at)) return at;
        }
    }
    return std::string_view::npos;
}

int needle::rarity() const {
    return std::transform_reduce(wanted_.begin(), wanted_.end(), 0, std::plus{}, rarity_of);
}

bool needle::starts_at(const char* place) const {
    for (std::size_t i = 0; i < wanted_.size(); ++i) {
        if ((place[i] | ignored_[i]) != wanted_[i]) return false;
    }
    return true;
}

}  // namespace whilst::tools::files
