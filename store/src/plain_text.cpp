#include <whilst/text.hpp>

#include <utf8.h>

#include <algorithm>
#include <charconv>
#include <iterator>
#include <vector>

namespace whilst::text {
namespace {

/// As much of a terminal as progress bars use: a cursor that moves over lines of unlimited width.
class screen {
public:
    void put(char32_t c) {
        auto& line = lines_[row_];
        if (line.size() <= column_) line.resize(column_ + 1, U' ');
        line[column_++] = c;
    }

    void new_line() {
        column_ = 0;
        if (++row_ == lines_.size()) lines_.emplace_back();
    }

    void carriage_return() { column_ = 0; }
    void left(std::size_t count) { column_ -= std::min(column_, count); }

    void control(char32_t command, std::size_t argument) {
        const std::size_t count = std::max<std::size_t>(argument, 1);
        if (command == 'E' || command == 'F') column_ = 0;
        switch (command) {
            case 'A':
            case 'F': row_ -= std::min(row_, count); break;
            case 'B':
            case 'E': row_ = std::min(row_ + count, lines_.size() - 1); break;
            case 'C': move_to(column_ + count); break;
            case 'D': left(count); break;
            case 'G': move_to(count - 1); break;
            case 'K': erase_in_line(argument); break;
            case 'J':
                // Clearing the whole screen is ignored: a person could still scroll back to it.
                if (argument != 0) break;
                erase_in_line(0);
                lines_.resize(row_ + 1);
                break;
            default: break;
        }
        move_to(column_);
    }

    std::string text() const {
        std::string out;
        for (const auto& line : lines_) {
            if (&line != &lines_.front()) out += '\n';
            utf8::unchecked::utf32to8(line.begin(), line.end(), std::back_inserter(out));
        }
        return out;
    }

private:
    static constexpr std::size_t widest_terminal = 512;

    // The bound keeps a few bytes of input from making a great deal of padding.
    void move_to(std::size_t column) { column_ = std::min(column, lines_[row_].size() + 8); }

    void erase_in_line(std::size_t mode) {
        auto& line = lines_[row_];
        const std::size_t cursor = std::min(column_, line.size());
        if (mode == 0) line.resize(cursor);
        const std::size_t width = std::min(cursor, widest_terminal);
        if (mode == 1) line.replace(cursor - width, width, width, U' ');
        if (mode == 2) line.clear();
    }

    std::vector<std::u32string> lines_{1};
    std::size_t row_ = 0;
    std::size_t column_ = 0;
};

constexpr char escape = '\x1b';

/// Acts on the ECMA-48 sequence that follows an escape, and returns its length.
std::size_t interpret_escape(std::string_view rest, screen& view) {
    if (rest.empty()) return 0;
    const auto skip = [&](std::size_t from, char lowest, char highest) {
        while (from < rest.size() && rest[from] >= lowest && rest[from] <= highest) ++from;
        return from;
    };
    const auto is_final = [&](std::size_t at) { return at < rest.size() && rest[at] >= '0' && rest[at] <= '~'; };

    if (rest[0] == '[') {
        const std::size_t end = skip(1, ' ', '?');
        if (!is_final(end)) return end;
        unsigned short argument = 0;
        std::from_chars(rest.data() + 1, rest.data() + end, argument);
        view.control(static_cast<char32_t>(rest[end]), argument);
        return end + 1;
    }
    if (std::string_view("]PX^_").find(rest[0]) != std::string_view::npos) {
        // Ending at a newline too keeps one stray escape from swallowing all that follows.
        return std::min(rest.find_first_of("\a\x1b\n"), rest.size());
    }
    const std::size_t end = skip(0, ' ', '/');
    return is_final(end) ? end + 1 : end;
}

bool is_terminal_control(char byte) {
    return (byte >= 0 && byte < ' ' && byte != '\n' && byte != '\t') || byte == '\x7f';
}

}  // namespace

std::string plain(std::string_view bytes) {
    std::string valid = valid_utf8(bytes);
    if (std::none_of(valid.begin(), valid.end(), is_terminal_control)) return valid;

    screen view;
    for (auto at = valid.cbegin(); at != valid.cend();) {
        switch (const char32_t c = utf8::unchecked::next(at)) {
            case escape: at += static_cast<std::ptrdiff_t>(interpret_escape({at, valid.cend()}, view)); break;
            case '\n': view.new_line(); break;
            case '\r': view.carriage_return(); break;
            case '\b': view.left(1); break;
            case '\a': break;
            // Shown, since commands such as `find -print0` separate their output with it.
            case '\0': view.put(U'\u2400'); break;
            default:
                if (c == '\t' || (c >= ' ' && c != 0x7F)) view.put(c);
        }
    }
    return view.text();
}

}  // namespace whilst::text
