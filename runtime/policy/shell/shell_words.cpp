#include "runtime/policy/shell/shell_reader.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace whilst::shell_syntax {
namespace {

constexpr std::size_t part_cost = 16;

void append_quoted(word& into, std::string_view bytes) {
    into.is_quoted = true;
    into.text += bytes;
    for (const char byte : bytes) {
        if (std::ispunct(static_cast<unsigned char>(byte)) != 0 && byte != '/' && byte != '.') into.pattern += '\\';
        into.pattern += byte;
    }
}

void mark_unknown(word& into) {
    into.known = std::min(into.known, into.text.size());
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
    while (!rest_.empty() && spend(part_cost)) {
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
    if (is_among(result.text, " [ [[ { {} ") && result.text == bare_text(result.pattern)) result.known = all_of_it;
    return result;
}

void reader::read_word_part(word& into) {
    if (take("\\\n")) return;
    if (take("'")) {
        append_quoted(into, rest_.empty() || at_any_of("'") ? "" : take_run("'"));
        if (!take("'")) obscure();
    } else if (take("\"")) {
        read_double_quoted(into, false);
    } else if (at_any_of("$`")) {
        read_expansion(into, false);
    } else if (take("\\")) {
        if (rest_.empty()) obscure();
        append_quoted(into, rest_.substr(0, 1));
        take(rest_.substr(0, 1));
    } else {
        if (at_any_of("*?[{")) mark_unknown(into);
        if (at_any_of("{")) into.has_braces = true;
        const auto run = take_run(" \t\n;&|<>()'\"$`\\*?[{}");
        into.text += run;
        into.pattern += run;
    }
}

void reader::read_double_quoted(word& into, bool to_the_end) {
    into.is_quoted = true;
    while (!rest_.empty() && spend(part_cost)) {
        if (!to_the_end && take("\"")) return;
        if (take("\\\n")) continue;
        if (at_any_of("$`")) {
            read_expansion(into, true);
        } else {
            // Between double quotes, a backslash escapes only the special characters.
            if (rest_.size() > 1 && rest_[0] == '\\' && std::string_view("$`\"\\").find(rest_[1]) != all_of_it)
                take_byte();
            append_quoted(into, take_run("$`\"\\"));
        }
    }
    obscure();
}

void reader::read_escapes(word& into) {
    obscure();
    into.is_quoted = true;
    while (!rest_.empty() && !take("'") && spend(part_cost)) {
        const char byte = take_byte();
        append_quoted(into, std::string(1, byte == '\\' && !rest_.empty() ? take_escape(rest_) : byte));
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
        into.text += '$';
        into.pattern += '$';
        return;
    }
    const auto written = start.substr(0, start.size() - rest_.size());
    mark_unknown(into);
    if (spend(written.size() / 4)) into.text += written;
    into.pattern += written == "$IFS" || written == "${IFS}" ? '\0' : expansion_mark;
}

// In `${...}`, anything but a name could assign, or evaluate a subscript.
void reader::read_parameter(bool in_quotes) {
    const std::size_t length = name_length(rest_);
    rest_.remove_prefix(length);
    if (length > 0 && take("}")) return;
    obscure();
    if (++depth_ > deepest_nesting) give_up();
    word ignored;
    while (!rest_.empty() && !take("}") && spend(part_cost)) {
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
    if (spend(inside.size())) reader(inside, script_, depth_).read_list(false);
}

}  // namespace whilst::shell_syntax
