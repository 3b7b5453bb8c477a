#include "store/base/stream_masker.hpp"

#include <whilst/text.hpp>

#include <algorithm>
#include <utility>

namespace whilst::store {

std::size_t longest_secret_start(std::string_view text, std::span<const std::string> secrets) {
    std::size_t longest = 0;
    for (const std::string& secret : secrets) {
        if (secret.size() < text::shortest_secret) continue;
        for (std::size_t size = std::min(text.size(), secret.size() - 1); size > longest; --size) {
            if (secret.starts_with(text.substr(text.size() - size))) longest = size;
        }
    }
    return longest;
}

std::string_view stream_masker::add(std::string_view bytes) {
    constexpr std::size_t shortest_held = 6;
    if (secrets_.empty()) return bytes;
    const std::string passed = suspect_.substr(0, passed_);
    out_ = text::mask(std::move(suspect_.append(bytes)), secrets_);
    // If the text no longer starts with what was passed on, the mask stands for that too.
    const std::size_t from = out_.starts_with(passed) ? passed.size() : 0;
    const std::size_t suspected = longest_secret_start(out_, secrets_);
    const std::size_t suspect_at = out_.size() - suspected;
    const std::size_t to = std::max(from, suspected < shortest_held ? out_.size() : suspect_at);
    suspect_ = out_.substr(suspect_at);
    passed_ = to - suspect_at;
    return std::string_view(out_).substr(from, to - from);
}

std::string_view stream_masker::finish() {
    out_ = std::exchange(suspect_, {}).substr(std::exchange(passed_, 0));
    return out_;
}

}  // namespace whilst::store
