#include "runtime/policy/rules/loose_match.hpp"

#include "runtime/policy/rules/rule_patterns.hpp"

#include <algorithm>
#include <vector>

namespace whilst {
namespace {

struct operand {
    std::string_view text;
    bool may_be_value = false;  ///< Of the option before it.
    bool is_known = true;
};

struct parted_command {
    std::string_view program;
    std::vector<std::string_view> options;
    std::vector<operand> operands;
};

parted_command part_command(std::string_view line, std::size_t known) {
    parted_command parted;
    bool follows_option = false;
    for (std::size_t from = 0, to = 0; from <= line.size(); from = to + 1) {
        to = std::min(line.find('\0', from), line.size());
        const std::string_view word = line.substr(from, to - from);
        const bool is_option = from > 0 && word.size() > 1 && word.front() == '-';
        if (from == 0) {
            parted.program = word;
        } else if (is_option) {
            parted.options.push_back(word);
        } else {
            // Only the first expansion's place is kept, so later words are judged by their looks.
            const bool has_expansion =
                to > known && (from <= known || word.find_first_of("$`") != std::string_view::npos);
            parted.operands.push_back({word, follows_option, !has_expansion});
        }
        follows_option = is_option && word.find('=') == std::string_view::npos;
    }
    return parted;
}

bool is_cluster(std::string_view option) {
    return std::ranges::all_of(option.substr(1), [](unsigned char byte) { return std::isalpha(byte) != 0; });
}

bool has_option(const parted_command& given, std::string_view wanted) {
    const auto is_it = [&](std::string_view option) {
        return matches_wildcards(wanted, option) || matches_wildcards(wanted, option.substr(0, option.find('=')));
    };
    const auto is_given = [&](char letter) {
        return std::ranges::any_of(given.options, [&](std::string_view option) {
            return is_cluster(option) && option.find(letter) != std::string_view::npos;
        });
    };
    return std::ranges::any_of(given.options, is_it) ||
           (is_cluster(wanted) && std::ranges::all_of(wanted.substr(1), is_given));
}

// `reached[i]` says that the operands so far can account for the first `i` of the wanted ones.
bool has_operands(const std::vector<operand>& given, const std::vector<operand>& wanted) {
    const auto spread = [&](std::vector<bool>& reached) {
        for (std::size_t i = 0; i < wanted.size(); ++i)
            reached[i + 1] = reached[i + 1] || (reached[i] && wanted[i].text == "*");
    };
    std::vector<bool> reached(wanted.size() + 1);
    reached[0] = true;
    spread(reached);
    for (const operand& one : given) {
        std::vector<bool> next = one.may_be_value ? reached : std::vector<bool>(reached.size());
        // In `git -C "$DIR" status`, the expansion is surely the option's.
        const bool could_be_any = !one.is_known && !one.may_be_value && one.text.find('/') == std::string_view::npos;
        for (std::size_t i = 0; i < wanted.size(); ++i) {
            if (!reached[i]) continue;
            if (wanted[i].text == "*") next[i] = true;
            if (could_be_any || matches_wildcards(wanted[i].text, one.text)) next[i + 1] = true;
        }
        spread(next);
        reached = std::move(next);
    }
    return reached.back();
}

}  // namespace

bool matches_loosely(std::string_view pattern, std::string_view line, std::size_t known) {
    const parted_command wanted = part_command(pattern, std::string_view::npos);
    if (!matches_wildcards(wanted.program, line.substr(0, line.find('\0')))) return false;
    const parted_command given = part_command(line, known);
    return std::ranges::all_of(wanted.options, [&](auto option) { return has_option(given, option); }) &&
           has_operands(given.operands, wanted.operands);
}

}  // namespace whilst
