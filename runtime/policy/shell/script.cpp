#include "runtime/policy/shell/script.hpp"

#include "runtime/policy/shell/shell_syntax.hpp"

#include <whilst/rules.hpp>

#include <algorithm>
#include <cctype>

namespace whilst::shell_syntax {
namespace {

// A longer command is left as it is, because reading it would hold the loop.
constexpr std::size_t longest_exec_command = std::size_t{64} << 10U;
// `time` is a keyword that may also be a program. The rest are common builtins, which need not be looked up.
constexpr std::string_view not_programs = " time cd echo exit false printf pwd test true ";

bool is_program_name(std::string_view word) {
    const auto is_plain = [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '/' || c == '-' || c == '+';
    };
    return !word.empty() && word.front() != '-' && !is_among(word, not_programs) && std::ranges::all_of(word, is_plain);
}

}  // namespace

std::string script_for(const std::string& command) {
    if (command.size() > longest_exec_command) return command;
    const std::string_view line = std::string_view(command).substr(0, command.find_last_not_of('\n') + 1);
    const std::string program(line.substr(0, line.find(' ')));
    if (!is_program_name(program) || !read_script(line).is_simple_command) return command;
    // Builtins and functions are never entered in bash's table of programs.
    const std::string is_program = program.find('/') == std::string::npos
                                       ? "{ hash " + program + " && hash -t " + program + "; } &>/dev/null"
                                       : "[[ -f " + program + " && -x " + program + " ]]";
    const std::string quoted = shell_word(line);
    return "if " + is_program + "; then eval -- exec " + quoted + "; else eval -- " + quoted + "; fi";
}

}  // namespace whilst::shell_syntax
