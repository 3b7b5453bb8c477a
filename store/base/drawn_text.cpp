#include "store/base/escape_sequence.hpp"

#include <utf8.h>

#include <algorithm>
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

}  // namespace

std::string drawn(std::string_view valid) {
    screen view;
    for (const auto* at = valid.cbegin(); at != valid.cend();) {
        switch (const char32_t c = utf8::unchecked::next(at)) {
            case escape: {
                const escape_sequence sequence = read_escape({at, valid.cend()});
                view.control(static_cast<char32_t>(sequence.command), sequence.argument);
                at += static_cast<std::ptrdiff_t>(sequence.length);
                break;
            }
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
