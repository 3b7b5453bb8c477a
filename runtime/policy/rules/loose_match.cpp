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
    std::vector<std::string_view> options;
    std::vector<operand> operands;
};

parted_command part_command(std::string_view line, std::size_t known) {
    parted_command parted;
    bool follows_option = false;
    for (std::size_t from = std::min(line.find('\0'), line.size()) + 1, to = 0; from <= line.size(); from = to + 1) {
        to = std::min(line.find('\0', from), line.size());
        const std::string_view word = line.substr(from, to - from);
        const bool is_option = word.size() > 1 && word.front() == '-';
        if (is_option) {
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
    std::vector<bool> reached(wanted.size() + 1);
    const auto spread = [&] {
        for (std::size_t i = 0; i < wanted.size(); ++i)
            reached[i + 1] = reached[i + 1] || (reached[i] && wanted[i].text == "*");
    };
    reached[0] = true;
    spread();
    for (const operand& one : given) {
        // In `git -C "$DIR" status`, the expansion is surely the option's.
        const bool could_be_any = !one.is_known && !one.may_be_value && one.text.find('/') == std::string_view::npos;
        for (std::size_t i = reached.size(); i-- > 0;) {
            const bool stays = reached[i] && (one.may_be_value || (i < wanted.size() && wanted[i].text == "*"));
            reached[i] =
                stays || (i > 0 && reached[i - 1] && (could_be_any || matches_wildcards(wanted[i - 1].text, one.text)));
        }
        spread();
    }
    return reached.back();
}

}  // namespace

bool matches_loosely(std::string_view pattern, std::string_view line, std::size_t known) {
    if (!matches_wildcards(pattern.substr(0, pattern.find('\0')), line.substr(0, line.find('\0')))) return false;
    const parted_command wanted = part_command(pattern, std::string_view::npos);
    const parted_command given = part_command(line, known);
    return std::ranges::all_of(wanted.options, [&](auto option) { return has_option(given, option); }) &&
           has_operands(given.operands, wanted.operands);
}

}  // namespace whilst
