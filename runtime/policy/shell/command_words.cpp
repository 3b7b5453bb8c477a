#include "runtime/policy/shell/shell_reach.hpp"
#include "runtime/policy/shell/shell_syntax.hpp"

#include <whilst/rules.hpp>

#include <boost/algorithm/string/split.hpp>

namespace whilst {
namespace {

constexpr int deepest_quoting = 4;

void collect_words(std::string_view source, int depth, std::set<std::string>& found) {
    // Any word may be a script for another shell, or hold a value after `=`.
    const auto add = [&](const std::string& text) {
        if (text.empty() || !found.insert(text).second || depth == deepest_quoting) return;
        collect_words(text, depth + 1, found);
        if (const auto sign = text.find('='); sign < text.size() - 1) found.insert(text.substr(sign + 1));
    };
    const auto read = shell_syntax::read_script(source);
    for (const auto& one : read.commands) {
        for (const auto& next : one.words) add(next.text);
        add(one.input);
    }
    for (const auto& text : read.other_words) add(text);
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

std::set<std::string> words_in_command(std::string_view command) {
    std::set<std::string> found;
    collect_words(command, 0, found);
    return found;
}

}  // namespace whilst
