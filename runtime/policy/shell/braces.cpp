#include "runtime/policy/shell/braces.hpp"

namespace whilst {
namespace {

/// The offsets of the opening brace, commas and closing brace of the first outermost group. Empty if there is none.
std::vector<std::size_t> first_group(std::string_view pattern) {
    std::vector<std::size_t> open;
    std::vector<std::size_t> first;
    // In bash, a leading `{}` opens no group.
    for (std::size_t at = pattern.starts_with("{}") ? 2 : 0; at < pattern.size(); at += pattern[at] == '\\' ? 2 : 1) {
        if (pattern[at] == '{' || (pattern[at] == ',' && !open.empty())) open.push_back(at);
        // In bash, the outermost brace stays open until it has a comma.
        if (pattern[at] != '}' || open.size() < 2) continue;
        auto start = open.end() - 1;
        while (pattern[*start] != '{') --start;
        if (open.end() - start > 1 && (first.empty() || *start < first.front())) {
            first.assign(start, open.end());
            first.push_back(at);
        }
        open.erase(start, open.end());
    }
    return first;
}

}  // namespace

std::optional<std::vector<std::string>> expand_braces(std::string_view pattern, std::size_t most) {
    std::vector<std::string> finished;
    std::vector<std::string> waiting{std::string(pattern)};
    while (!waiting.empty()) {
        const std::string next = std::move(waiting.back());
        waiting.pop_back();
        const auto marks = first_group(next);
        if (marks.empty()) finished.push_back(next);
        for (std::size_t i = marks.size(); i > 1; --i) {
            if (finished.size() + waiting.size() >= most) return std::nullopt;
            const std::size_t from = marks[i - 2] + 1;
            waiting.push_back(next.substr(0, marks.front()) + next.substr(from, marks[i - 1] - from) +
                              next.substr(marks.back() + 1));
        }
    }
    return finished;
}

}  // namespace whilst
