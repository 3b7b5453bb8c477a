#include "runtime/policy/shell/shell_reader.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace whilst::shell_syntax {
namespace {

void append_byte(word& into, char byte) {
    into.text += byte;
    into.bare += byte;
}

void mark_unknown(word& into) {
    into.known = std::min(into.known, into.text.size());
}

std::size_t name_length(std::string_view text) {
    const auto in_name = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
    return static_cast<std::size_t>(std::ranges::find_if_not(text, in_name) - text.begin());
}

/// Takes what follows a backslash in `$'...'`. Only ASCII comes out right, and names of programs need no more.
char take_escape(std::string_view& rest) {
    constexpr std::string_view letters = "abefnrtv";
    constexpr std::string_view meanings = "\a\b\x1b\f\n\r\t\v";
    const char kind = rest.front();
    const bool is_octal = kind >= '0' && kind <= '7';
    if (!is_octal) rest.remove_prefix(1);
    if (const auto letter = letters.find(kind); letter != std::string_view::npos) return meanings[letter];
    const std::size_t hex_kind = std::string_view("xuU").find(kind);
    if (!is_octal && hex_kind == std::string_view::npos) return kind;

    const auto digits = rest.substr(0, is_octal ? 3 : std::size_t{2} << hex_kind);
    unsigned code = 0;
    const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), code, is_octal ? 8 : 16);
    rest.remove_prefix(static_cast<std::size_t>(parsed.ptr - digits.data()));
    return static_cast<char>(code);
}

}  // namespace

word reader::read_word() {
    word result;
    while (!rest_.empty()) {
        if (take("<(") || take(">(")) {
            obscure();
            read_list(true);
            mark_unknown(result);
        } else if (at_any_of(" \t\n;&|<>()")) {
            break;
        } else {
            read_word_part(result);
        }
    }
    if (is_among(result.text, " [ [[ { {} ") && result.text == result.bare) result.known = all_of_it;
    return result;
}

void reader::read_word_part(word& into) {
    if (take("\\\n")) return;
    if (take("'")) {
        read_single_quoted(into);
    } else if (take("\"")) {
        read_double_quoted(into, false);
    } else if (at_any_of("$`")) {
        read_expansion(into, false);
    } else if (take("\\")) {
        into.is_quoted = true;
        if (rest_.empty()) obscure();
        if (!rest_.empty()) append_byte(into, take_byte());
    } else {
        if (at_any_of("*?[{")) mark_unknown(into);
        if (at_any_of("{")) into.has_braces = true;
        append_byte(into, take_byte());
    }
}

void reader::read_single_quoted(word& into) {
    into.is_quoted = true;
    while (!rest_.empty() && rest_.front() != '\'') append_byte(into, take_byte());
    if (!take("'")) obscure();
}

void reader::read_double_quoted(word& into, bool to_the_end) {
    into.is_quoted = true;
    while (!rest_.empty()) {
        if (!to_the_end && take("\"")) return;
        if (take("\\\n")) continue;
        if (at_any_of("$`")) {
            read_expansion(into, true);
        } else if (take("\\")) {
            append_byte(into, at_any_of("$`\"\\") ? take_byte() : '\\');
        } else {
            append_byte(into, take_byte());
        }
    }
    obscure();
}

void reader::read_escapes(word& into) {
    obscure();
    into.is_quoted = true;
    while (!rest_.empty() && !take("'")) {
        const char byte = take_byte();
        append_byte(into, byte == '\\' && !rest_.empty() ? take_escape(rest_) : byte);
    }
}

void reader::read_expansion(word& into, bool in_quotes) {
    const std::string_view start = rest_;
    const bool is_backquote = take_byte() == '`';
    while (take("\\\n")) obscure();
    if (is_backquote) {
        read_backquoted(in_quotes);
    } else if (!in_quotes && take("'")) {
        read_escapes(into);
        return;
    } else if (!in_quotes && at_any_of("\"")) {
        obscure();
        return;
    } else if (take("(")) {
        obscure();
        read_list(true);
    } else if (take("{")) {
        read_parameter(in_quotes);
    } else if (take("[")) {
        obscure();
    } else if (at_any_of("0123456789@*#?$!-")) {
        take_byte();
    } else if (const std::size_t length = name_length(rest_); length > 0) {
        rest_.remove_prefix(length);
    } else {
        append_byte(into, '$');
        return;
    }
    const auto written = start.substr(0, start.size() - rest_.size());
    mark_unknown(into);
    into.text += written;
    if (written == "$IFS" || written == "${IFS}") into.bare += '\0';
}

// Anything but a name could assign, or evaluate a subscript.
void reader::read_parameter(bool in_quotes) {
    const std::size_t length = name_length(rest_);
    rest_.remove_prefix(length);
    if (length > 0 && take("}")) return;
    obscure();
    if (++depth_ > deepest_nesting) give_up();
    word ignored;
    while (!rest_.empty() && !take("}")) {
        if (in_quotes && take("'")) continue;
        if (at_any_of("$`")) {
            read_expansion(ignored, in_quotes);
        } else if (take("<(") || take(">(")) {
            read_list(true);
        } else {
            read_word_part(ignored);
        }
    }
    --depth_;
}

void reader::read_backquoted(bool in_quotes) {
    obscure();
    std::string inside;
    while (!rest_.empty() && !take("`")) {
        const char byte = take_byte();
        inside += byte == '\\' && at_any_of(in_quotes ? "$`\\\"" : "$`\\") ? take_byte() : byte;
    }
    reader(inside, script_, depth_).read_list(false);
}

}  // namespace whilst::shell_syntax
