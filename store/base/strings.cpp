#include "store/base/strings.hpp"

#include <utility>

namespace whilst::text {

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& byte : lower) byte = byte >= 'A' && byte <= 'Z' ? static_cast<char>(byte - 'A' + 'a') : byte;
    return lower;
}

std::string_view strip(std::string_view text) {
    constexpr std::string_view blanks = " \t\r\n\f\v";
    text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size()));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string counted(std::uint64_t count, std::string_view noun) {
    return (std::to_string(count) + ' ').append(noun) + (count == 1 ? "" : "s");
}

std::string one_line(std::string_view text) {
    std::string line;
    for (const char byte : text) {
        if (static_cast<unsigned char>(byte) > ' ') {
            line += byte;
        } else if (!line.empty() && line.back() != ' ') {
            line += ' ';
        }
    }
    if (line.ends_with(' ')) line.pop_back();
    return line;
}

std::vector<line_splitter::line> line_splitter::feed(std::string_view bytes) {
    std::vector<line> lines;
    while (!bytes.empty()) {
        const bool is_ended = bytes.find('\n') != std::string_view::npos;
        const std::string_view part = take_field(bytes, '\n');
        if (!open_.is_oversized) open_.text += part;
        if (open_.text.size() > longest_) lines.push_back(open_ = {"", true, open_.number});
        if (!is_ended) break;
        line whole = std::exchange(open_, {.number = open_.number + 1});
        if (!strip(whole.text).empty()) lines.push_back(std::move(whole));
    }
    return lines;
}

}  // namespace whilst::text
