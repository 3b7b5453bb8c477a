#include <whilst/text.hpp>

#include <boost/endian/conversion.hpp>
#include <utf8.h>

#include <algorithm>
#include <cstring>
#include <iterator>
#include <numeric>

namespace whilst::text {
namespace {

constexpr std::size_t longest_continuation = 3;

bool is_continuation(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

bool is_unprintable(char32_t c) {
    const bool control = (c < 0x20 && c != '\n' && c != '\t') || (c >= 0x7F && c <= 0x9F);
    const bool reorders_text = (c >= 0x202A && c <= 0x202E) || (c >= 0x2066 && c <= 0x2069);
    return control || reorders_text;
}

void append_escape(std::string& out, char32_t c) {
    const bool narrow = c <= 0xFF;
    out += narrow ? "\\x" : "\\u";
    for (int shift = narrow ? 4 : 12; shift >= 0; shift -= 4) out += "0123456789abcdef"[(c >> shift) & 0xFU];
}

}  // namespace

bool is_utf8(std::string_view bytes) {
    // Most text is ASCII, which need not be decoded.
    const auto is_ascii = [](const char* eight) {
        return (boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(eight)) &
                0x8080'8080'8080'8080U) == 0;
    };
    while (!bytes.empty()) {
        while (bytes.size() >= 8 && is_ascii(bytes.begin())) bytes.remove_prefix(8);
        // The part that is decoded is short, as ASCII may follow, and splits no character.
        const auto* const end = std::find_if_not(bytes.substr(0, 16).end(), bytes.end(), is_continuation);
        if (!utf8::is_valid(bytes.begin(), end)) return false;
        bytes = {end, bytes.end()};
    }
    return true;
}

std::string spelled_utf8(std::string_view bytes) {
    std::string out;
    for (const char* at = bytes.begin(); at != bytes.end();) {
        const char* const invalid = utf8::find_invalid(at, bytes.end());
        out.append(at, invalid);
        at = invalid;
        if (at != bytes.end()) append_escape(out, static_cast<unsigned char>(*at++));
    }
    return out;
}

std::string valid_utf8(std::string_view bytes) {
    if (is_utf8(bytes)) return std::string(bytes);
    std::string out;
    utf8::unchecked::replace_invalid(bytes.begin(), bytes.end(), std::back_inserter(out));
    return out;
}

std::string_view head(std::string_view text, std::size_t limit) {
    return text.size() <= limit ? text : whole_characters(text.substr(0, limit));
}

std::string_view tail(std::string_view text, std::size_t limit) {
    if (text.size() <= limit) return text;
    text.remove_prefix(text.size() - limit);
    for (std::size_t i = 0; i < longest_continuation && !text.empty() && is_continuation(text.front()); ++i) {
        text.remove_prefix(1);
    }
    return text;
}

std::string_view head_lines(std::string_view text, std::size_t limit) {
    if (text.size() <= limit) return text;
    for (const char* gaps : {"\r\n", " \t"}) {
        const std::size_t size = text.substr(0, limit).find_last_of(gaps) + 1;
        if (size > limit / 2) return text.substr(0, size);
    }
    return head(text, limit);
}

std::string_view tail_lines(std::string_view text, std::size_t limit) {
    if (text.size() <= limit) return text;
    const std::string_view end = text.substr(text.size() - limit - 1);
    for (const char* gaps : {"\r\n", " \t"}) {
        if (const std::size_t gap = end.find_first_of(gaps); gap < limit / 2) return end.substr(gap + 1);
    }
    return tail(text, limit);
}

std::string_view whole_characters(std::string_view bytes) {
    for (std::size_t have = 1; have <= std::min(longest_continuation, bytes.size()); ++have) {
        const char byte = bytes[bytes.size() - have];
        if (is_continuation(byte)) continue;
        const auto lead = static_cast<unsigned char>(byte);
        const std::size_t need = lead >= 0xF8 ? 1 : lead >= 0xF0 ? 4 : lead >= 0xE0 ? 3 : lead >= 0xC2 ? 2 : 1;
        return have < need ? bytes.substr(0, bytes.size() - have) : bytes;
    }
    return bytes;
}

std::string keep_ends(std::string_view text, std::size_t limit, std::string_view file) {
    if (text.size() <= limit) return std::string(text);
    const std::string marker = file.empty() ? "\n[...]\n" : "\n[... the rest is in " + std::string(file) + " ...]\n";
    if (marker.size() > limit) return std::string(head("[...]", limit));
    const std::size_t half = (limit - marker.size()) / 2;
    const std::string_view start = head_lines(text, half);
    return std::string(start).append(marker, start.ends_with('\n') ? 1 : 0).append(tail_lines(text, half));
}

std::vector<std::size_t> share_budget(std::span<const std::size_t> sizes, std::size_t budget) {
    std::vector<std::size_t> shortest_first(sizes.size());
    std::iota(shortest_first.begin(), shortest_first.end(), 0);
    std::ranges::sort(shortest_first, {}, [&](std::size_t i) { return sizes[i]; });
    std::vector<std::size_t> shares(sizes.size());
    std::size_t left = sizes.size();
    for (const std::size_t i : shortest_first) {
        shares[i] = std::min(sizes[i], budget / left--);
        budget -= shares[i];
    }
    return shares;
}

std::string mask(std::string text, std::span<const std::string> secrets, masking how) {
    constexpr std::string_view replacement = "[masked]";
    for (const auto& secret : secrets) {
        // Nearly no text has a secret, and `memmem` shows that many times sooner than `find`.
        if (secret.size() < shortest_secret ||
            ::memmem(text.data(), text.size(), secret.data(), secret.size()) == nullptr)
            continue;
        std::string masked;
        std::size_t from = 0;
        for (std::size_t at = 0; (at = text.find(secret, from)) != std::string::npos; from = at + secret.size()) {
            masked.append(text, from, at - from).append(replacement);
            if (how == masking::keep_length) masked.append(secret.size() - replacement.size(), '*');
        }
        text = masked.append(text, from);
    }
    return text;
}

std::string printable(std::string_view text) {
    const std::string valid = valid_utf8(text);
    std::string out;
    for (auto at = valid.begin(); at != valid.end();) {
        const auto start = at;
        const char32_t c = utf8::unchecked::next(at);
        if (is_unprintable(c)) {
            append_escape(out, c);
        } else {
            out.append(start, at);
        }
    }
    return out;
}

}  // namespace whilst::text
