#pragma once

#include <span>
#include <string>
#include <string_view>

namespace whilst::store {

/// The size of the longest end of `text` that a secret starts with.
std::size_t longest_secret_start(std::string_view text, std::span<const std::string> secrets);

/// Masks secrets in output that arrives in pieces, wherever it is cut.
///
/// An end that may be the start of a secret is held back, but only once it is a few bytes long, so that a prompt does
/// not lose its last letter. Those few bytes may therefore come before the mask.
class stream_masker {
public:
    /// `secrets` must outlive it.
    explicit stream_masker(std::span<const std::string> secrets) : secrets_(secrets) {}

    /// What can be passed on now. It is valid until the next call, and no longer than `bytes` is.
    std::string_view add(std::string_view bytes);
    /// What was held back.
    std::string_view finish();

private:
    std::span<const std::string> secrets_;
    std::string suspect_;     ///< The longest end of the output that a secret starts with.
    std::size_t passed_ = 0;  ///< How much of that has been passed on.
    std::string out_;
};

}  // namespace whilst::store
