#include "runtime/policy/shell/shell_reach.hpp"

#include "store/base/paths.hpp"

#include <algorithm>
#include <utility>

namespace whilst::shell_syntax {
namespace {

constexpr std::size_t most_bytes_examined = std::size_t{8} << 20U;
constexpr std::string_view wrappers =
    " builtin bunx busybox chroot chrt command coproc doas env exec flock ionice nice nohup npx parallel pnpx setsid "
    "stdbuf strace sudo taskset time timeout unbuffer uvx watch xargs xvfb-run ";
/// These wrap a command after a word such as `run`.
constexpr std::string_view runners =
    " bun bundle conda hatch mamba micromamba mise npm pdm pipenv pipx pixi pnpm poetry python python3 rye uv yarn ";
constexpr std::string_view shells = " ash bash dash flock ksh runuser script sh su zsh ";

/// Expands one group such as `{a,b}`, which is all that spelling out a command takes.
void add_alternatives(std::vector<word>& words, const std::string& text) {
    const auto open = text.find('{');
    const auto close = text.find('}', open);
    constexpr std::size_t longest = 1024;
    if (close == std::string::npos || text.find(',', open) > close || text.size() > longest) {
        words.push_back({.text = text});
        return;
    }
    for (std::size_t start = open + 1; start <= close;) {
        const auto end = std::min(text.find(',', start), close);
        auto choice = text.substr(0, open) + text.substr(start, end - start) + text.substr(close + 1);
        if (!choice.empty()) words.push_back({.text = std::move(choice)});
        start = end + 1;
    }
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
        found.is_whole = found.is_whole && whole.is_whole;
        for (const command& one : whole.commands) {
            visit(one.words, one.input, depth);
            if (!std::ranges::all_of(one.words, &word::is_literal)) visit(bare_words(one), one.input, depth);
        }
    }

    reach found;

private:
    bool can_afford(std::size_t bytes, std::size_t depth) {
        examined_ += bytes + sizeof(word);
        if (examined_ > most_bytes_examined || depth > deepest_nesting) found.is_whole = false;
        return found.is_whole;
    }

    std::vector<word> bare_words(const command& one) {
        std::vector<word> words;
        for (const word& next : one.words) {
            const std::size_t before = words.size();
            for (std::size_t start = 0; start < next.bare.size();) {
                const auto end = std::min(next.bare.find('\0', start), next.bare.size());
                auto piece = next.bare.substr(start, end - start);
                if (next.has_braces && !piece.empty()) {
                    add_alternatives(words, piece);
                } else if (!piece.empty()) {
                    words.push_back({.text = std::move(piece)});
                }
                start = end + 1;
                if (!can_afford((words.size() - before) * next.bare.size(), 0)) return {};
            }
        }
        return words;
    }

    void visit_source(std::string_view source, std::size_t depth) {
        if (!source.empty() && can_afford(source.size(), depth)) visit_script(read_script(source), depth);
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
        if (!can_afford(line.text.size(), depth)) return;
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

    /// For a wrapper that adds arguments from its input.
    void visit_fed(std::string_view wrapper, std::span<const word> words, std::size_t depth) {
        if (words.empty() || !can_afford(words.size() * sizeof(word), depth)) return;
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
        visit_source(source, depth);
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

    std::size_t examined_ = 0;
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
