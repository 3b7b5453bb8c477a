#pragma once

#include "tools/files/needle.hpp"

#include <array>
#include <vector>

namespace whilst::tools::files {

/// Needles that are searched for in one pass, by the method known as Teddy.
///
/// Each needle has one of eight bits, and its four rarest bytes in a row are its fingerprint. For each of the four, two
/// tables give the bits of the needles that a byte's low and high half fit. One instruction looks up a whole vector.
class needle_group {
public:
    /// Shares `needles` among the groups that search for them all most quickly on this processor.
    static std::vector<needle_group> share_out(std::vector<needle> needles);

    /// Takes from one to 16 needles.
    explicit needle_group(std::vector<needle> needles);

    /// A place at or after `from` where a needle starts, or `npos`. No needle lies wholly between the two.
    /// If the search gives up, where it has got to, which may be inside a needle.
    std::size_t find(std::string_view text, std::size_t from) const;

private:
    static constexpr std::size_t fingerprint_size = 4;
    static constexpr std::size_t bit_count = 8;

    using table = std::array<unsigned char, 16>;
    struct member {
        needle sought;
        std::size_t fingerprint_at;
    };

    /// The first place from `at` on that the tables allow, or one near the end of `text`.
    std::size_t next_candidate(std::string_view text, std::size_t at) const;
    unsigned bits_that_fit(std::string_view rest) const;

    /// By bit.
    std::array<std::vector<member>, bit_count> members_;
    bool is_single_;
    std::array<table, fingerprint_size> by_low_half_{};
    std::array<table, fingerprint_size> by_high_half_{};
};

}  // namespace whilst::tools::files
