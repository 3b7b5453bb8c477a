#include "tools/files/line_endings.hpp"

#include "tools/files/byte_vector.hpp"

#include <bit>
#include <map>
#include <set>

namespace whilst::tools::files {

std::size_t end_of_line(std::string_view text) {
    // Two searches for one byte are far quicker than one for either. The steps keep a file without LFs linear.
    constexpr std::size_t step = 512;
    for (std::size_t from = 0; from < text.size(); from += step) {
        const std::string_view part = text.substr(from, step);
        const std::size_t feed = part.find('\n');
        const std::size_t at = std::min(feed, part.substr(0, feed).find('\r'));
        if (at != std::string_view::npos) return from + at + (text.substr(from + at).starts_with("\r\n") ? 2 : 1);
    }
    return std::string_view::npos;
}

std::size_t start_of_line(std::string_view text, std::size_t at) {
    if (at > 0 && text.substr(at - 1).starts_with("\r\n")) --at;
    constexpr std::size_t width = sizeof(byte_vector);
    for (; at >= width; at -= width) {
        const byte_vector bytes = load_vector(text.data() + at - width);
        const byte_vector endings = (bytes == '\n') | (bytes == '\r');
        if (any_set(endings)) return at - width + static_cast<std::size_t>(std::bit_width(as_bits(endings)));
    }
    while (at > 0 && text[at - 1] != '\n' && text[at - 1] != '\r') --at;
    return at;
}

std::size_t count_endings(std::string_view text) {
    constexpr std::size_t width = sizeof(byte_vector);
    std::size_t count = 0;
    while (text.size() > width) {
        // A comparison gives -1 in each byte where it holds, and a byte can count only so far.
        byte_vector counts{};
        for (int round = 0; round < 127 && text.size() > width; ++round, text.remove_prefix(width)) {
            const byte_vector bytes = load_vector(text.data());
            counts -= (bytes == '\n') | ((bytes == '\r') & ~(load_vector(text.data() + 1) == '\n'));
        }
        for (std::size_t i = 0; i < width; ++i) count += static_cast<std::size_t>(counts[i]);
    }
    while (!text.empty()) count += ending_of(take_line(text)).empty() ? 0 : 1;
    return count;
}

std::string_view last_lines(std::string_view text, std::size_t count) {
    std::size_t start = text.size();
    for (; count > 0 && start > 0; --count) start = start_of_line(text, start - 1);
    return text.substr(start);
}

std::string_view take_line(std::string_view& text) {
    const std::string_view line = text.substr(0, end_of_line(text));
    text.remove_prefix(line.size());
    return line;
}

std::string_view without_ending(std::string_view line) {
    if (line.ends_with('\n')) line.remove_suffix(1);
    if (line.ends_with('\r')) line.remove_suffix(1);
    return line;
}

std::string_view ending_of(std::string_view line) {
    return line.substr(without_ending(line).size());
}

std::string with_lf(std::string_view text) {
    std::string out;
    out.reserve(text.size());
    for (std::size_t at = 0; (at = text.find('\r')) != std::string_view::npos; text.remove_prefix(at + 1)) {
        out.append(text.substr(0, at)).append(text.substr(at).starts_with("\r\n") ? "" : "\n");
    }
    out.append(text);
    return out;
}

std::string with_endings_of(std::string_view old, std::string_view content) {
    if (old.find('\r') == std::string_view::npos) return std::string(content);
    std::set<std::string_view> endings;
    for (std::string_view rest = old; !rest.empty();) endings.insert(ending_of(take_line(rest)));
    endings.erase("");
    const bool is_mixed = endings.size() > 1;
    if (is_mixed && content.find('\r') != std::string_view::npos) return std::string(content);

    std::multimap<std::string_view, std::string_view> known;
    for (std::string_view rest = is_mixed ? old : ""; end_of_line(rest) != std::string_view::npos;) {
        const std::string_view line = take_line(rest);
        known.emplace(without_ending(line), ending_of(line));
    }
    std::string_view ending = ending_of(old.substr(0, end_of_line(old)));
    std::string out;
    while (!content.empty()) {
        const std::string_view line = take_line(content);
        const std::string_view text = without_ending(line);
        if (const auto same = known.lower_bound(text); same != known.end() && same->first == text) {
            ending = known.extract(same).mapped();
        }
        out.append(text).append(ending_of(line) == "\n" ? ending : ending_of(line));
    }
    return out;
}

}  // namespace whilst::tools::files
