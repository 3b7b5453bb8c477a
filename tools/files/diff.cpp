#include "tools/files/diff.hpp"

#include "tools/files/line_reader.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <dtl/dtl.hpp>
#include <vector>

namespace whilst::tools::files {
namespace {

constexpr std::size_t context_lines = 3;
constexpr std::size_t most_diff_lines = 400;
constexpr std::size_t longest_diff_line = 2000;
constexpr std::size_t most_lines_compared = 100'000;
constexpr std::size_t most_lines_gained = 500;
constexpr std::size_t most_equal_lines = 2'000'000;
constexpr std::size_t most_unequal_lines = 125'000;

using line_list = std::vector<std::string_view>;

std::string_view take_lf_line(std::string_view& text) {
    const auto line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    text.remove_prefix(line.size());
    return line;
}

line_list split_lines(std::string_view text) {
    line_list lines;
    while (!text.empty()) lines.push_back(take_lf_line(text));
    return lines;
}

std::size_t count_lines(std::string_view text) {
    return static_cast<std::size_t>(std::ranges::count(text, '\n')) + (text.empty() || text.ends_with('\n') ? 0 : 1);
}

struct diff_effort {
    std::size_t matches = 0;
    std::size_t mismatches = 0;

    bool is_spent() const { return matches > most_equal_lines || mismatches > most_unequal_lines; }
};

/// dtl cannot be interrupted, and leaks if a comparison throws. So past the limit all lines match, which ends its
/// search.
struct bounded_comparison {
    diff_effort* effort = nullptr;

    bool impl(std::string_view old_line, std::string_view new_line) const {
        if (effort->is_spent()) return true;
        const bool same = old_line == new_line;
        ++(same ? effort->matches : effort->mismatches);
        return same;
    }
};

/// One of ' ', '-' and '+' for each line of the diff. If the shortest is costly to find, all lines are replaced.
std::string edit_steps(std::string_view before, std::string_view after) {
    const std::size_t removed = count_lines(before);
    const std::size_t added = count_lines(after);
    std::string steps = std::string(removed, '-').append(added, '+');
    const auto [fewer, more] = std::minmax(removed, added);
    if (more > most_lines_compared || more - fewer > most_lines_gained) return steps;

    diff_effort effort;
    constexpr bool removals_first = true;
    dtl::Diff<std::string_view, line_list, bounded_comparison> search(split_lines(before), split_lines(after),
                                                                      removals_first, {&effort});
    search.compose();
    if (effort.is_spent()) return steps;
    steps.clear();
    for (const auto& [line, edit] : search.getSes().getSequence()) steps += "- +"[edit.type - dtl::SES_DELETE];
    return steps;
}

/// Leaves the lines that both texts start and end with out of the search.
std::string steps_between(std::string_view before, std::string_view after) {
    const std::string_view same(before.begin(), std::ranges::mismatch(before, after).in1);
    const auto start = same.substr(0, same.rfind('\n') + 1);
    before.remove_prefix(start.size());
    after.remove_prefix(start.size());
    std::string_view end(std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first.base(),
                         before.end());
    const auto splits_line = [&](auto text) {
        return text.size() > end.size() && text[text.size() - end.size() - 1] != '\n';
    };
    if (splits_line(before) || splits_line(after)) take_lf_line(end);
    before.remove_suffix(end.size());
    after.remove_suffix(end.size());
    return std::string(count_lines(start), ' ').append(edit_steps(before, after)).append(count_lines(end), ' ');
}

class diff_printer {
public:
    diff_printer(std::string_view before, std::string_view after)
        : before_(before),
          after_(after),
          steps_(steps_between(before_, after_)),
          shows_returns_((before.find("\r\n") == none) != (after.find("\r\n") == none)) {}

    std::string print() && {
        for (std::size_t change = 0; !is_full() && (change = steps_.find_first_not_of(' ', at_)) != none;) {
            const std::size_t skipped = change - at_ - std::min(change - at_, context_lines);
            for (std::size_t i = 0; i < skipped; ++i) take_step();
            const std::size_t gap = steps_.find(std::string(2 * context_lines + 1, ' '), change);
            print_hunk(std::min(gap == none ? steps_.find_last_not_of(' ') + 1 + context_lines : gap + context_lines,
                                steps_.size()));
        }
        if (const auto rest = std::string_view(steps_).substr(at_); rest.find_first_not_of(' ') != none) {
            out_ += fmt::format("[not shown: {} more lines removed and {} added]\n", std::ranges::count(rest, '-'),
                                std::ranges::count(rest, '+'));
        }
        return std::move(out_);
    }

private:
    static constexpr std::size_t none = std::string::npos;

    bool is_full() const { return printed_ >= most_diff_lines || out_.size() >= text::result_limit; }

    void print_hunk(std::size_t end) {
        const auto hunk = std::string_view(steps_).substr(at_, end - at_);
        const auto range = [&](std::size_t line, char absent) {
            const auto count = std::ssize(hunk) - std::ranges::count(hunk, absent);
            return fmt::format("{},{}", count == 0 ? line : line + 1, count);
        };
        out_ += fmt::format("@@ -{} +{} @@\n", range(old_line_, '+'), range(new_line_, '-'));
        for (; at_ < end && !is_full(); ++printed_) {
            const char step = steps_[at_];
            print_line(step, take_step());
        }
    }

    /// Gives the step's line.
    std::string_view take_step() {
        const char step = steps_[at_++];
        old_line_ += step != '+' ? 1 : 0;
        new_line_ += step != '-' ? 1 : 0;
        if (step == ' ') take_lf_line(after_);
        return take_lf_line(step == '+' ? after_ : before_);
    }

    void print_line(char step, std::string_view line) {
        const bool ended = line.ends_with('\n');
        const auto body = shows_returns_ && ended ? line.substr(0, line.size() - 1) : without_ending(line);
        const auto shown = text::head(body, longest_diff_line);
        out_.append(1, step).append(displayable(shown));
        if (shown.size() < body.size()) out_ += fmt::format("[not shown: {} more bytes]", body.size() - shown.size());
        out_ += ended ? "\n" : "\n\\ No newline at end of file\n";
    }

    std::string_view before_;  ///< What the steps so far have not passed.
    std::string_view after_;
    std::string steps_;
    bool shows_returns_;  ///< They are noise, unless they are what changes.
    std::size_t at_ = 0;
    std::size_t old_line_ = 0;
    std::size_t new_line_ = 0;
    std::size_t printed_ = 0;
    std::string out_;
};

}  // namespace

std::string line_diff(std::string_view before, std::string_view after) {
    return diff_printer(before, after).print();
}

}  // namespace whilst::tools::files
