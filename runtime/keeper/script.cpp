#include "keeper/script.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <string_view>

namespace whilst::keeper {
namespace {

// `time` is a keyword that may also be a program. The rest are common builtins, which need not be looked up.
constexpr std::array<std::string_view, 9> not_programs{"time",   "cd",  "echo", "exit", "false",
                                                       "printf", "pwd", "test", "true"};

/// Errs towards false: anything that could start a second command, or that has quoting rules of its own, counts.
bool is_one_command(std::string_view command) {
    char quote = 0;
    for (std::size_t i = 0; i < command.size(); ++i) {
        const char c = command[i];
        const std::string_view pair = command.substr(i, 2);
        if (c == quote) {
            quote = 0;
        } else if (quote == '\'') {
            continue;
        } else if (c == '\\' || (quote == 0 && pair == ">&")) {
            ++i;
        } else if (c == '`' || pair == "$(" || pair == "${" || pair == "$'" ||
                   (quote == 0 && std::string_view(";&|()#\n").find(c) != std::string_view::npos)) {
            return false;
        } else if (quote == 0 && (c == '\'' || c == '"')) {
            quote = c;
        }
    }
    return quote == 0;
}

bool is_program_name(std::string_view word) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/' || c == '-' || c == '+';
    };
    return !word.empty() && word.front() != '-' && std::ranges::count(not_programs, word) == 0 &&
           std::ranges::all_of(word, is_plain);
}

std::string single_quoted(std::string_view text) {
    std::string quoted = "'";
    for (const char c : text) quoted += c == '\'' ? std::string_view(R"('\'')") : std::string_view(&c, 1);
    return quoted + "'";
}

}  // namespace

std::string script_for(const std::string& command) {
    const std::string_view line = std::string_view(command).substr(0, command.find_last_not_of('\n') + 1);
    const std::string program(line.substr(0, line.find(' ')));
    if (!is_program_name(program) || !is_one_command(line)) return command;
    // Builtins and functions are never entered in bash's table of programs.
    const std::string is_program = program.find('/') == std::string::npos
                                       ? "{ hash " + program + " && hash -t " + program + "; } &>/dev/null"
                                       : "[[ -f " + program + " && -x " + program + " ]]";
    const std::string quoted = single_quoted(line);
    return "if " + is_program + "; then eval -- exec " + quoted + "; else eval -- " + quoted + "; fi";
}

}  // namespace whilst::keeper
