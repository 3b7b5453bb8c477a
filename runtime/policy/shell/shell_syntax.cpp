#include "runtime/policy/shell/shell_reader.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

namespace whilst::shell_syntax {
namespace {

constexpr std::size_t longest_script = std::size_t{1} << 20U;
// Reading holds the loop, and this much takes a few milliseconds.
constexpr std::size_t highest_cost = 2 * longest_script;

bool is_number(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

// Bash ends a script at NUL, and uses the other two as marks of its own.
bool has_reserved_byte(std::string_view source) {
    return std::ranges::any_of(source, [](char byte) { return byte == '\0' || byte == '\x01' || byte == '\x7f'; });
}

}  // namespace

bool is_among(std::string_view text, std::string_view names) {
    if (text.empty() || text.size() > names.size() || text.find(' ') != std::string_view::npos) return false;
    return names.find(' ' + std::string(text) + ' ') != std::string_view::npos;
}

std::string bare_text(std::string_view pattern) {
    std::string bare;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] == '\\' && at + 1 < pattern.size()) ++at;
        if (pattern[at] != expansion_mark) bare += pattern[at];
    }
    return bare;
}

std::size_t name_length(std::string_view text) {
    const auto in_name = [](unsigned char byte) { return std::isalnum(byte) != 0 || byte == '_'; };
    return static_cast<std::size_t>(std::ranges::find_if_not(text, in_name) - text.begin());
}

bool is_assignment(std::string_view text) {
    const auto after = text.substr(name_length(text));
    if (after.size() == text.size()) return false;
    return after.starts_with('=') || after.starts_with("+=") ||
           (after.starts_with('[') && after.find('=') != std::string_view::npos);
}

bool is_leading_keyword(std::string_view text) {
    return is_among(text, " ! { } if then elif else fi while until do done esac ");
}

script read_script(std::string_view source) {
    if (source.size() > longest_script) return {.is_plain = false, .is_simple_command = false, .is_whole = false};
    script result{.is_plain = !has_reserved_byte(source), .cost = source.size()};
    result.is_simple_command = result.is_plain;
    reader(source, result, 0).read_list(false);
    // Each operator begins a command, if only an empty one.
    if (result.commands.size() > 1 || result.commands.front().words.empty()) result.is_simple_command = false;
    std::erase_if(result.commands, [](const command& one) { return one.words.empty(); });
    return result;
}

bool reader::take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
}

char reader::take_byte() {
    const char byte = rest_.front();
    rest_.remove_prefix(1);
    return byte;
}

std::string_view reader::take_run(std::string_view stops) {
    const auto run = rest_.substr(0, rest_.find_first_of(stops, 1));
    rest_.remove_prefix(run.size());
    return run;
}

bool reader::at_any_of(std::string_view bytes) const {
    return !rest_.empty() && bytes.find(rest_.front()) != std::string_view::npos;
}

void reader::give_up() {
    obscure();
    script_.is_whole = false;
    rest_ = rest_.substr(rest_.size());
}

bool reader::spend(std::size_t cost) {
    script_.cost += cost;
    if (script_.cost > highest_cost) give_up();
    return script_.cost <= highest_cost;
}

void reader::skip_blanks() {
    while (take(" ") || take("\t") || take("\\\n")) {
    }
    if (at_any_of("#")) rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
}

void reader::begin_command(list_state& list) {
    list.command = script_.commands.size();
    script_.commands.emplace_back();
}

void reader::read_list(bool is_substitution) {
    if (++depth_ > deepest_nesting) give_up();
    list_state list;
    if (is_substitution && at_any_of("(")) list.arithmetic_at = 0;
    begin_command(list);
    for (skip_blanks(); !rest_.empty() && spend(token_cost); skip_blanks()) {
        if (take("(")) {
            open_parenthesis(list);
        } else if (take(")")) {
            if (!close_parenthesis(list) && is_substitution) break;
        } else if (!read_redirection(list) && !read_operator(list)) {
            add_word(list, read_word());
        }
    }
    if (list.needs_command) obscure();
    --depth_;
}

void reader::open_parenthesis(list_state& list) {
    obscure();
    if (at_any_of("(")) list.arithmetic_at = std::min(list.arithmetic_at, list.parentheses);
    ++list.parentheses;
    begin_command(list);
}

/// False if nothing in this list was open.
bool reader::close_parenthesis(list_state& list) {
    obscure();
    const bool closes = list.parentheses > 0 || list.cases > 0;
    if (list.parentheses > 0 && --list.parentheses == list.arithmetic_at) list.arithmetic_at = all_of_it;
    begin_command(list);
    return closes;
}

bool reader::read_operator(list_state& list) {
    if (take("\n")) {
        for (const auto& document : std::exchange(pending_, {})) read_here_document(document);
    } else {
        const bool joins = take("&&") || take("||") || take("|&") || take("|");
        if (!joins && !take(";") && !take("&")) return false;
        if (script_.commands[list.command].words.empty()) obscure();
        list.needs_command = joins;
    }
    begin_command(list);
    return true;
}

bool reader::read_redirection(const list_state& list) {
    constexpr std::array<std::string_view, 12> signs{"&>>", "&>", "<<<", "<<-", "<<", "<&",
                                                     "<>",  ">>", ">&",  ">|",  "<",  ">"};
    if (!at_any_of("<>&") || rest_.starts_with("<(") || rest_.starts_with(">(")) return false;
    const auto* found = std::ranges::find_if(signs, [this](auto sign) { return rest_.starts_with(sign); });
    if (found == signs.end()) return false;
    const std::string_view sign = *found;
    take(sign);
    skip_blanks();
    const bool copies = sign.ends_with('&');
    if (copies && take("-")) return true;

    word target = read_word();
    const bool is_harmless = target.text == "/dev/null" || (copies && is_number(target.text));
    if (sign.starts_with("<<") || !is_harmless) script_.is_plain = false;
    script_.other_words.push_back(target);
    if (sign == "<<<") {
        script_.commands[list.command].input += target.text + '\n';
    } else if (sign.starts_with("<<") && list.arithmetic_at == all_of_it) {
        obscure();
        pending_.push_back({std::move(target), sign == "<<-", list.command});
    }
    return true;
}

void reader::add_word(list_state& list, word next) {
    const bool names_descriptor = is_number(next.text) || (next.text.starts_with('{') && next.text.ends_with('}'));
    if (at_any_of("<>") && names_descriptor && !next.is_quoted) {
        if (next.text.size() > 1) obscure();
        return;
    }
    list.needs_command = false;
    auto& words = script_.commands[list.command].words;
    if (words.empty()) {
        if (!next.is_quoted && next.text == "case") ++list.cases;
        if (!next.is_quoted && next.text == "esac" && list.cases > 0) --list.cases;
        const bool is_prefix = is_leading_keyword(next.text) || is_assignment(next.text);
        if (is_prefix || !next.is_literal() || is_among(next.text, " case for select function coproc [[ ")) obscure();
        if (is_assignment(next.text)) script_.other_words.push_back(next);
        if (is_prefix) return;
    } else if (is_among(next.text, " { do ") && is_among(words.front().text, " for select function coproc ")) {
        begin_command(list);
        return;
    }
    words.push_back(std::move(next));
}

// A `<<` whose delimiter never comes may be no here-document, so the lines after it are left to be read as commands.
void reader::read_here_document(const here_document& pending) {
    for (std::size_t start = 0; start < rest_.size();) {
        const std::size_t end = std::min(rest_.find('\n', start), rest_.size());
        auto line = rest_.substr(start, end - start);
        if (!spend(8 + line.size() / 4)) return;
        while (pending.strips_tabs && line.starts_with('\t')) line.remove_prefix(1);
        const auto& delimiter = pending.delimiter.text;
        // Inside a substitution, its closing parenthesis may share the line.
        if (line.starts_with(delimiter) && (line.size() == delimiter.size() || line[delimiter.size()] == ')')) {
            const auto body = rest_.substr(0, start);
            rest_.remove_prefix(end - line.size() + delimiter.size());
            script_.commands[pending.command].input += body;
            word ignored;
            if (!pending.delimiter.is_quoted) reader(body, script_, depth_).read_double_quoted(ignored, true);
            return;
        }
        start = end + 1;
    }
}

}  // namespace whilst::shell_syntax
