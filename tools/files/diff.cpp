#include "files/diff.hpp"

#include "files/line_reader.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace whilst::tools::files {
namespace {

constexpr std::size_t context_lines = 3;
constexpr std::size_t most_diff_lines = 400;
constexpr std::size_t longest_diff_line = 2000;
constexpr int most_differences = 500;
constexpr std::size_t most_comparisons = 2'000'000;

using line_list = std::vector<std::string_view>;

line_list split_lines(std::string_view text) {
    line_list lines;
    while (!text.empty()) {
        lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
        text.remove_prefix(lines.back().size());
    }
    return lines;
}

/// Myers's method. Row `d` holds how far into the old lines `d` differences can get, for each number of removals.
using frontier = std::vector<std::vector<int>>;

bool arrives_by_adding(const frontier& rows, int d, int removals) {
    return removals == 0 || (removals < d && rows[d - 1][removals - 1] < rows[d - 1][removals]);
}

std::string trace_back(const frontier& rows, int removals) {
    std::string steps;
    for (int d = static_cast<int>(rows.size()) - 1; d > 0; --d) {
        const bool added = arrives_by_adding(rows, d, removals);
        const int reached = rows[d][removals];
        if (!added) --removals;
        steps.append(reached - rows[d - 1][removals] - (added ? 0 : 1), ' ').push_back(added ? '+' : '-');
    }
    steps.append(rows[0][0], ' ');
    return {steps.rbegin(), steps.rend()};
}

/// One of ' ', '-' and '+' for each line of the diff. If the shortest is costly to find, all lines are replaced.
std::string edit_steps(std::span<const std::string_view> before, std::span<const std::string_view> after) {
    frontier rows;
    std::size_t comparisons = 0;
    for (int d = 0; d <= most_differences && comparisons < most_comparisons; ++d) {
        rows.emplace_back(d + 1);
        for (int removals = 0; removals <= d; ++removals) {
            int x = 0;
            if (d > 0) x = arrives_by_adding(rows, d, removals) ? rows[d - 1][removals] : rows[d - 1][removals - 1] + 1;
            int y = x + d - 2 * removals;
            for (; x < std::ssize(before) && y < std::ssize(after) && before[x] == after[y]; ++x, ++y) ++comparisons;
            rows[d][removals] = x;
            if (x == std::ssize(before) && y == std::ssize(after)) return trace_back(rows, removals);
        }
    }
    return std::string(before.size(), '-').append(after.size(), '+');
}

std::string steps_between(std::span<const std::string_view> before, std::span<const std::string_view> after) {
    const auto start = static_cast<std::size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
    before = before.subspan(start);
    after = after.subspan(start);
    const auto end = static_cast<std::size_t>(
        std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first - before.rbegin());
    return std::string(start, ' ')
        .append(edit_steps(before.first(before.size() - end), after.first(after.size() - end)))
        .append(end, ' ');
}

class diff_printer {
public:
    diff_printer(std::string_view before, std::string_view after)
        : before_(split_lines(before)),
          after_(split_lines(after)),
          steps_(steps_between(before_, after_)),
          shows_returns_((before.find("\r\n") == none) != (after.find("\r\n") == none)) {}

    std::string print() && {
        for (std::size_t change = 0; !is_full() && (change = steps_.find_first_not_of(' ', at_)) != none;) {
            const std::size_t skipped = change - at_ - std::min(change - at_, context_lines);
            at_ += skipped;
            old_line_ += skipped;
            new_line_ += skipped;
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
        for (; at_ < end && !is_full(); ++at_, ++printed_) {
            const char step = steps_[at_];
            print_line(step, step == '+' ? after_[new_line_] : before_[old_line_]);
            if (step != '+') ++old_line_;
            if (step != '-') ++new_line_;
        }
    }

    void print_line(char step, std::string_view line) {
        const bool ended = line.ends_with('\n');
        const auto body = shows_returns_ && ended ? line.substr(0, line.size() - 1) : without_ending(line);
        const auto shown = text::head(body, longest_diff_line);
        out_.append(1, step).append(displayable(shown));
        if (shown.size() < body.size()) out_ += fmt::format("[not shown: {} more bytes]", body.size() - shown.size());
        out_ += ended ? "\n" : "\n\\ No newline at end of file\n";
    }

    line_list before_;
    line_list after_;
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
