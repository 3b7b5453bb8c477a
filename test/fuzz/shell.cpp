#include "runtime/policy/shell/script.hpp"
#include "runtime/policy/shell/shell_reach.hpp"
#include "test/fuzz/fuzz.hpp"

#include <algorithm>

namespace whilst::test {

// The input is only ever read. test/policy compares the reader with bash, on inputs that are safe to run.
void fuzz(std::string_view /*name*/, std::string_view bytes) {
    using namespace shell_syntax;
    const std::string source(bytes);
    const script read = read_script(source);
    expect(read.is_whole || !read.is_plain, "a plain script is whole");
    expect(!read.is_simple_command || read.commands.size() == 1, "a simple command is one command");

    const reach reached = reach_of(read);
    for (const command_line& line : reached.lines) {
        expect(line.known == all_of_it || line.known <= line.text.size(), "what is known lies within the line");
    }
    if (reached.is_whole && !read.commands.empty()) {
        expect(std::ranges::count(reached.lines, line_of(read.commands.back().words).text, &command_line::text) > 0,
               "a guard sees each command");
    }
    if (read.is_plain || read.is_simple_command) {
        const script longer = read_script(source + "\nlast");
        expect(longer.commands.size() == read.commands.size() + 1 && longer.commands.back().words[0].text == "last",
               "a script that is understood leaves nothing open");
    }
    if (const std::string wrapped = script_for(source); wrapped != source) {
        expect(read_script(wrapped).commands.back().words.back().text ==
                   source.substr(0, source.find_last_not_of('\n') + 1),
               "eval is given the command as it was written");
    }
}

}  // namespace whilst::test
