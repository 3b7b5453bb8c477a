#include "runtime/policy/shell/shell_reach.hpp"

#include "runtime/policy/shell/braces.hpp"
#include "store/base/paths.hpp"
#include "store/base/strings.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <utility>

namespace whilst::shell_syntax {
namespace {

/// In the units of `script::cost`. Each rule is then matched against all that this has paid for.
constexpr std::size_t highest_total_cost = std::size_t{4} << 20U;
constexpr std::string_view wrappers =
    " builtin bunx busybox chroot chrt command coproc doas env exec flock ionice nice nohup npx parallel pnpx setsid "
    "stdbuf strace sudo taskset time timeout unbuffer uvx watch xargs xvfb-run ";
/// Programs that wrap a command after a word such as `run`.
constexpr std::string_view runners =
    " bun bundle conda hatch mamba micromamba mise npm pdm pipenv pipx pixi pnpm poetry python python3 rye uv yarn ";
constexpr std::string_view shells = " ash bash dash flock ksh runuser script sh su zsh ";

/// Turns `{1..99}` and `{a..z}` into wildcards that match at least the same names, since a sequence may be endless.
std::string with_sequences_as_wildcards(std::string pattern) {
    if (pattern.find("..") == std::string::npos) return pattern;
    static const RE2 numbers(R"(\{[-+]?\d+\.\.[-+]?\d+(\.\.[-+]?\d+)?\})");
    static const RE2 letters(R"(\{([a-zA-Z])\.\.([a-zA-Z])(\.\.[-+]?\d+)?\})");
    RE2::GlobalReplace(&pattern, numbers, "{[0-9],[-0-9]*[0-9]}");
    RE2::GlobalReplace(&pattern, letters, R"([\1-\2\2-\1])");
    return pattern;
}

// A process substitution leaves no text.
bool names_a_stream(const word& file) {
    return (file.text.empty() && !file.is_literal()) || file.text.starts_with("<(") ||
           file.text.starts_with("/dev/stdin") || file.text.starts_with("/dev/fd/");
}

word unknown_word() {
    return {.text = "$INPUT", .known = 0};
}

class explorer {
public:
    void visit_script(const script& whole, std::size_t depth) {
        found.is_whole = can_afford(whole.cost, depth) && whole.is_whole;
        expand(whole.other_words);
        for (const command& one : whole.commands) {
            visit(one.words, one.input, depth);
            const std::vector<word> bare = expand(one.words);
            if (!std::ranges::all_of(one.words, &word::is_literal)) visit(bare, one.input, depth);
        }
    }

    reach found;

private:
    bool can_afford(std::size_t cost, std::size_t depth) {
        cost_ += cost;
        if (cost_ > highest_total_cost || depth > deepest_nesting) found.is_whole = false;
        return found.is_whole;
    }

    /// Records the words' patterns, and gives the words that result if each expansion but `$IFS` is empty.
    std::vector<word> expand(std::span<const word> words) {
        std::vector<word> bare;
        for (const word& next : words) {
            for (const std::string& choice : next.has_braces ? choices_of(next.pattern) : std::vector{next.pattern}) {
                for (std::string_view rest = choice; !rest.empty();) {
                    const auto pattern = text::take_field(rest, '\0');
                    found.patterns.emplace(pattern);
                    if (auto text = bare_text(pattern); !text.empty()) bare.push_back({.text = std::move(text)});
                }
            }
        }
        return bare;
    }

    std::vector<std::string> choices_of(const std::string& pattern) {
        const std::size_t each = 4 * (pattern.size() + token_cost);
        if (!can_afford(each, 0)) return {};
        auto choices = expand_braces(with_sequences_as_wildcards(pattern), (highest_total_cost - cost_) / each);
        found.is_whole = choices && can_afford(choices->size() * each, 0);
        return std::move(choices).value_or(std::vector<std::string>());
    }

    void visit_source(std::string_view source, std::size_t depth) {
        if (!source.empty() && can_afford(0, depth)) visit_script(read_script(source), depth);
    }

    void visit(std::span<const word> words, std::string_view input, std::size_t depth) {
        if (words.empty() || !found.is_whole) return;
        const std::string_view program = last_component(words.front().text);
        record(words, words.front().text.size() - program.size(), depth);
        const auto arguments = words.subspan(1);
        if (is_among(program, wrappers)) visit_wrapped(program, arguments, input, depth + 1);
        if (is_among(program, runners) && !arguments.empty() &&
            is_among(arguments.front().text, " run exec dlx x -m ")) {
            visit_wrapped(program, arguments.subspan(1), input, depth + 1);
        }
        if (program == "xargs" || program == "parallel") visit_fed(program, arguments, depth + 1);
        if (is_among(program, shells)) visit_shell(arguments, input, depth + 1);
        if (is_among(program, " eval trap watch ")) visit_joined(arguments, depth + 1);
        if (is_among(program, " source . ") && !arguments.empty() && names_a_stream(arguments.front())) {
            visit_shell({}, input, depth + 1);
        }
        if (program == "find") visit_find(arguments, depth + 1);
    }

    void record(std::span<const word> words, std::size_t folder_size, std::size_t depth) {
        command_line line = line_of(words);
        if (!can_afford(line.text.size() + words.size() * token_cost, depth)) return;
        if (!words.front().is_literal()) line.known = 0;
        if (folder_size > 0) {
            const auto known = line.known == all_of_it ? all_of_it : line.known - std::min(line.known, folder_size);
            found.lines.push_back({line.text.substr(folder_size), known});
        }
        found.lines.push_back(std::move(line));
    }

    // Which options take a value is not known, so a word after one may be the program or may not.
    void visit_wrapped(std::string_view wrapper, std::span<const word> words, std::string_view input,
                       std::size_t depth) {
        bool may_be_value = is_among(wrapper, " chroot flock taskset timeout ");
        bool lacks_operand = may_be_value;
        for (; !words.empty() && found.is_whole; words = words.subspan(1)) {
            const std::string& text = words.front().text;
            if (words.size() == 1 && text == unknown_word().text) return;
            if (wrapper == "command" && is_among(text, " -v -V ")) return;
            if (wrapper == "env" && text == "-S") visit_joined(words.subspan(1), depth);
            if (text.starts_with('-')) {
                may_be_value = text != "--" && text.find('=') == std::string::npos;
            } else if (!is_assignment(text) && !is_leading_keyword(text)) {
                visit(words, input, depth);
                if (!may_be_value && !std::exchange(lacks_operand, false)) return;
                may_be_value = false;
            }
        }
    }

    /// Visits the command of a wrapper that adds arguments from its input.
    void visit_fed(std::string_view wrapper, std::span<const word> words, std::size_t depth) {
        if (words.empty() || !can_afford(words.size() * token_cost, depth)) return;
        std::vector<word> with_more(words.begin(), words.end());
        with_more.push_back(unknown_word());
        visit_wrapped(wrapper, with_more, {}, depth);
    }

    void visit_shell(std::span<const word> words, std::string_view input, std::size_t depth) {
        visit_source(input, depth);
        const auto is_operand = [](const word& one) {
            return !one.text.starts_with('-') || one.text.starts_with("--");
        };
        const bool reads_pipe = input.empty() && std::ranges::none_of(words, is_operand);
        found.pipes_to_shell = found.pipes_to_shell || reads_pipe;
        if (reads_pipe) found.lines.push_back({unknown_word().text, 0});
        bool is_code = false;
        for (const word& next : words) {
            if (next.text.starts_with('-')) {
                is_code = is_code || next.text.find('c') != std::string::npos;
            } else if (is_code) {
                visit_source(next.text, depth);
            }
        }
    }

    void visit_joined(std::span<const word> words, std::size_t depth) {
        std::string source;
        for (const word& next : words) {
            if (!source.empty() || !next.text.starts_with('-')) source += next.text + ' ';
        }
        if (can_afford(source.size(), depth)) visit_source(source, depth);
    }

    void visit_find(std::span<const word> words, std::size_t depth) {
        const auto starts = [](const word& one) { return is_among(one.text, " -exec -execdir -ok -okdir "); };
        const auto ends = [](const word& one) { return is_among(one.text, " ; + "); };
        for (auto at = std::ranges::find_if(words, starts); at != words.end();) {
            const auto end = std::find_if(at + 1, words.end(), ends);
            visit({at + 1, end}, {}, depth);
            at = std::find_if(end, words.end(), starts);
        }
    }

    std::size_t cost_ = 0;
};

}  // namespace

command_line line_of(std::span<const word> words) {
    command_line line;
    for (const word& next : words) {
        if (&next != words.data()) line.text += '\0';
        if (!next.is_literal()) line.known = std::min(line.known, line.text.size() + next.known);
        line.text += next.text;
    }
    return line;
}

reach reach_of(const script& whole) {
    explorer search;
    search.visit_script(whole, 0);
    return std::move(search.found);
}

bool evaluates_arguments(const command& one) {
    const std::string& program = one.words.front().text;
    const auto arguments = std::span(one.words).subspan(1);
    // These options name a variable, and bash runs the substitutions in its subscript, quoted or not.
    const auto may_be_option = [](std::string_view option) {
        return [option](const word& next) { return !next.is_literal() || next.text.starts_with(option); };
    };
    if (program == "printf") return !arguments.empty() && may_be_option("-v")(arguments.front());
    if (program == "test" || program == "[") return std::ranges::any_of(arguments, may_be_option("-v"));
    if (program == "wait") return std::ranges::any_of(arguments, may_be_option("-"));
    return is_among(program,
                    " alias bind compgen complete declare enable eval export fc getopts hash jobs let local mapfile "
                    "read readarray readonly set shopt trap typeset unset ");
}

}  // namespace whilst::shell_syntax
