#pragma once

#include <array>
#include <string>
#include <string_view>

namespace whilst::tools::files {

/// A search gives up once this holds, since a repetitive text could otherwise cost it many comparisons for each byte.
constexpr bool are_too_many_misses(std::size_t misses, std::size_t bytes_passed) {
    return misses > 64 + bytes_passed / 32;
}

/// A short text that is searched for without regard to case, many bytes at a time.
class needle {
public:
    /// Found in any text that has `literal` with each letter as it is or in `upper_case_of_same_size`, and in a few
    /// others. `literal` must not be empty.
    explicit needle(std::string_view literal);

    /// Where the needle first starts at or after `from`, or `npos`. If the search gives up, where it has got to.
    std::size_t find(std::string_view text, std::size_t from) const;
    /// What `find` does on a processor without AVX2.
    std::size_t find_portably(std::string_view text, std::size_t from) const;

    std::size_t size() const { return wanted_.size(); }
    bool fits(std::size_t offset, char byte) const { return (byte | ignored_[offset]) == wanted_[offset]; }
    /// Whether `text` starts with the needle.
    bool starts(std::string_view text) const { return text.size() >= size() && starts_at(text.data()); }

    /// A guess at how seldom source code has the needle. It affects only speed.
    int rarity() const;
    /// By the same guess, the offset of the rarest `size` bytes in a row.
    std::size_t rarest_part(std::size_t size) const;

private:
    static constexpr std::size_t probe_count = 3;

    template <typename Vector>
    std::size_t find_with(std::string_view text, std::size_t from) const;
    std::size_t find_with_avx2(std::string_view text, std::size_t from) const;
    bool starts_at(const char* place) const;

    /// A byte of text fits if it equals the byte of `wanted_` once the bits of `ignored_` are set in it.
    std::string wanted_;
    std::string ignored_;
    /// The offsets of the rarest bytes, which are compared first.
    std::array<std::size_t, probe_count> probes_{};
};

}  // namespace whilst::tools::files
