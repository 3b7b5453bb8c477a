#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

namespace whilst::tools::files {

/// A short text that is searched for without regard to case, many bytes at a time.
class needle {
public:
    /// Found in any text that has `literal`, in any case. Letters such as `é` split `literal`, and its longest part
    /// is kept. With no part left, the needle finds any byte beyond ASCII. `literal` must not be empty.
    explicit needle(std::string_view literal);

    /// Where the needle first starts at or after `from`, or `npos`.
    std::size_t find(std::string_view text, std::size_t from) const;
    /// What `find` does on a processor without AVX2.
    std::size_t find_portably(std::string_view text, std::size_t from) const;

    /// A guess at how seldom source code has the needle. It affects only speed.
    int rarity() const;

private:
    static constexpr std::size_t probe_count = 3;

    template <typename Vector>
    std::size_t find_with(std::string_view text, std::size_t from) const;
    std::size_t find_with_avx2(std::string_view text, std::size_t from) const;
    /// The offset of the first of `places` whose flag is set and where the needle starts, or `npos`.
    std::size_t first_confirmed(const char* places, std::span<const unsigned char> flags) const;
    bool starts_at(const char* place) const;

    /// A byte of text fits if it equals the byte of `wanted_` once the bits of `ignored_` are set in it.
    std::string wanted_;
    std::string ignored_;
    /// The offsets of the rarest bytes, which are compared first.
    std::array<std::size_t, probe_count> probes_{};
};

}  // namespace whilst::tools::files
