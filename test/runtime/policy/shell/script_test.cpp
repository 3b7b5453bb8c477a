#include "runtime/policy/shell/script.hpp"

#include "runtime/policy/shell/shell_reach.hpp"

#include <whilst/rules.hpp>

#include <doctest/doctest.h>

namespace whilst::test {
namespace {

using shell_syntax::script_for;

TEST_CASE("a lone program is run by exec, if bash finds that it is a program") {
    CHECK(script_for("make 'a b'\n") == R"(if { hash make && hash -t make; } &>/dev/null; )"
                                        R"(then eval -- exec 'make '\''a b'\'''; else eval -- 'make '\''a b'\'''; fi)");
    CHECK(script_for("./a") == "if [[ -f ./a && -x ./a ]]; then eval -- exec './a'; else eval -- './a'; fi");
    for (const std::string command :
         {"a >f 2>&1 <g", "a &>f", "a <<<b", "a ';' \"&\n\" \\|", "a $B ${C} *.c", "a # ; b"}) {
        CAPTURE(command);
        CHECK(script_for(command).starts_with("if "));
    }
}

TEST_CASE("anything but a lone program is left as it is") {
    for (const std::string command :
         {"",          "\n",     "a ; b",   "a ;",       "a &",    "a | b", "a && b", "a \nb",   "a # c\nb", "a $(b)",
          "a \"`b`\"", "a <(b)", "a >$(b)", "a ${B:-c}", "a $'b'", "a 'b",  "a \\\n", "a <<E",   "a () b",   "A=1 b",
          "'a' b",     "$A",     "-a",      " a",        "time a", "cd a",  "if a",   "coproc a"}) {
        CAPTURE(command);
        CHECK(script_for(command) == command);
    }
    const std::string huge = "a " + std::string(1 << 20, 'b');
    CHECK(script_for(huge).size() == huge.size());
}

TEST_CASE("the words of a command take in each place where it can name a file") {
    for (const std::string command :
         {"./x", "a && sh './x'", "sh <./x", "a $(cat ./x)", "bash -c 'a; sh \"./x\"'", "A=./x b", "a --from='./x'",
          "sh <<E\n./x\nE", "python -c \"exec(open('./x').read())\""}) {
        CAPTURE(command);
        CHECK(words_in_command(command).contains("./x"));
    }
    CHECK(words_in_command("sh \"$DIR\"/'a b'").contains("$DIR/a b"));
    CHECK(words_in_command("a # b") == std::set<std::string>{"a"});
}

TEST_CASE("reading stops at a limit of work, which a long here-document or string does not reach") {
    const auto is_whole = [](std::string source, std::string_view piece, std::size_t count, std::string_view end) {
        while (count-- > 0) source += piece;
        return shell_syntax::reach_of(shell_syntax::read_script(source.append(end))).is_whole;
    };
    CHECK(is_whole("a", " b", 5000, ""));
    CHECK(is_whole("a '", "b ", 500'000, "'"));
    CHECK(is_whole("a <<E\n", "one line of an ordinary file\n", 30'000, "E"));
    CHECK(!is_whole("a", ";b", 50'000, ""));
    CHECK(!is_whole("a ", "$b", 400'000, ""));
    CHECK(!is_whole("a <<E\n", "\n", 900'000, "E"));
}

}  // namespace
}  // namespace whilst::test
