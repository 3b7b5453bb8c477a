#include "runtime/policy/shell/shell_reach.hpp"

#include <whilst/rules.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/algorithm/string/split.hpp>

namespace whilst {
namespace {

constexpr int deepest_quoting = 4;

/// Past this cost, as in `script::cost`, words are no longer searched for words within them.
constexpr std::size_t highest_search_cost = std::size_t{1} << 20U;

void collect_words(std::string_view source, int depth, std::size_t& cost, std::set<std::string>& found) {
    const auto read = shell_syntax::read_script(source);
    if (depth > 0) cost += read.cost;
    // Any word may be a script for another shell, or hold a value after `=`.
    const auto add = [&](const std::string& text) {
        if (text.empty() || !found.insert(text).second || depth == deepest_quoting) return;
        if (cost < highest_search_cost) collect_words(text, depth + 1, cost, found);
        if (const auto sign = text.find('='); sign < text.size() - 1) found.insert(text.substr(sign + 1));
    };
    for (const auto& one : read.commands) {
        for (const auto& next : one.words) add(next.text);
        add(one.input);
    }
    for (const auto& next : read.other_words) add(next.text);
}

}  // namespace

std::vector<std::vector<std::string>> commands_in(std::string_view command) {
    std::vector<std::vector<std::string>> commands;
    for (const auto& line : shell_syntax::reach_of(shell_syntax::read_script(command)).lines) {
        boost::split(commands.emplace_back(), line.text, [](char byte) { return byte == '\0'; });
    }
    return commands;
}

std::vector<std::vector<std::string>> literal_commands_in(std::string_view command) {
    const auto read = shell_syntax::read_script(command);
    std::vector<std::vector<std::string>> commands;
    for (const auto& one : read.commands) {
        auto& words = commands.emplace_back();
        for (const auto& word : one.words) {
            if (!word.is_literal() || word.has_braces || word.text.starts_with('~')) return {};
            words.push_back(word.text);
        }
        if (!read.is_plain || words.empty()) return {};
    }
    return commands;
}

std::string shell_word(std::string_view text) {
    return '\'' + boost::replace_all_copy(std::string(text), "'", R"('\'')") + '\'';
}

std::set<std::string> words_in_command(std::string_view command) {
    std::set<std::string> found;
    std::size_t cost = 0;
    collect_words(command, 0, cost, found);
    return found;
}

}  // namespace whilst
