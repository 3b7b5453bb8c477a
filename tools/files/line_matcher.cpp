#include "tools/files/line_matcher.hpp"

#include "tools/files/line_reader.hpp"
#include "tools/files/ordinary_lines.hpp"

#include <whilst/error.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::tools::files {
namespace {

constexpr std::size_t longest_excerpt = 400;
constexpr std::size_t excerpt_lead = 100;
constexpr std::size_t longest_expression = 4096;
/// Finding the literals of a larger pattern would hold the loop for too long.
constexpr std::size_t longest_analysed_expression = 1024;
constexpr int largest_analysed_program = 2500;

std::string bounded_expression(std::string_view pattern) {
    if (pattern.size() > longest_expression) throw error(errc::invalid_arguments, "pattern is longer than 4096 bytes");
    return std::string(pattern);
}

bool suits_many_lines(const RE2& expression) {
    // The ends of the text, "any byte" and a flag that is turned off mean something else among many lines. A pattern
    // that matches an empty line would stop at every CRLF.
    return !RE2::PartialMatch(expression.pattern(), R"(\\[AzC]|\(\?\w*-)") && !RE2::PartialMatch("", expression);
}

}  // namespace

bool line_window::is_short() const {
    return starts_line && ends_line && text.size() <= longest_excerpt;
}

std::string line_window::excerpt(std::size_t match_at) const {
    const auto rest = text::tail(text, text.size() - match_at + excerpt_lead);
    const auto shown = text::head(rest, longest_excerpt);
    return fmt::format("{}{}{}", starts_line && rest.size() == text.size() ? "" : "[...]", displayable(shown),
                       ends_line && shown.size() == rest.size() ? "" : "[...]");
}

line_matcher::line_matcher(std::string_view pattern) : expression_(bounded_expression(pattern), RE2::Quiet) {
    if (!expression_.ok()) throw error(errc::invalid_arguments, "pattern is not valid RE2: " + expression_.error());
    if (pattern.size() <= longest_analysed_expression && expression_.ProgramSize() <= largest_analysed_program)
        literals_ = prefilter(pattern);
    if (literals_.is_useful() || !suits_many_lines(expression_)) return;
    RE2::Options within_a_line(RE2::Quiet);
    within_a_line.set_never_nl(true);
    if (!across_lines_.emplace("(?m)" + expression_.pattern(), within_a_line).ok()) across_lines_.reset();
}

bool line_matcher::matches(line_window window) const {
    const bool lacks_literals = prefilter::pass(literals_, window.text).next(0) == std::string_view::npos;
    if (lacks_literals && ordinary_start(window.text).size() == window.text.size()) return false;
    return find(window).has_value();
}

std::optional<std::size_t> line_matcher::find(line_window window) const {
    const auto line = window.text;
    // A cut edge is left out of the search but not of its context, so that `^`, `$` and `\b` stay true.
    const std::size_t from = window.starts_line ? 0 : std::min<std::size_t>(line.size(), 1);
    const std::size_t to = std::max(from + 1, line.size() + (window.ends_line ? 1 : 0)) - 1;
    re2::StringPiece found(line.data(), 0);
    const int wanted = window.is_short() ? 0 : 1;
    if (!expression_.Match({line.data(), line.size()}, from, to, RE2::UNANCHORED, &found, wanted)) {
        // Not even a dot matches a byte that is not UTF-8, so such a line is tried as the model would see it.
        const bool is_odd = window.starts_line && window.ends_line && !text::is_utf8(line);
        if (is_odd && (RE2::PartialMatch(text::valid_utf8(line), expression_) ||
                       RE2::PartialMatch(displayable(line), expression_)))
            return 0;
        return std::nullopt;
    }
    return static_cast<std::size_t>(found.data() - line.data());
}

std::string_view line_matcher::unmatched_start(std::string_view lines) const {
    lines = ordinary_start(lines);
    return across_lines_ ? unmatched_by_one_search(lines) : unmatched_by_literals(lines);
}

std::string_view line_matcher::unmatched_by_literals(std::string_view lines) const {
    prefilter::pass candidates(literals_, lines);
    for (std::size_t at = 0; (at = candidates.next(at)) < lines.size();) {
        std::string_view rest = lines.substr(at);
        const std::string_view line = without_ending(take_line(rest));
        if (expression_.Match({line.data(), line.size()}, 0, line.size(), RE2::UNANCHORED, nullptr, 0))
            return lines.substr(0, at);
        at = lines.size() - rest.size();
    }
    return lines;
}

std::string_view line_matcher::unmatched_by_one_search(std::string_view lines) const {
    // To RE2, only LF ends a line. Replacing byte for byte keeps the offsets, and adds only empty lines.
    std::string with_feeds;
    if (lines.find('\r') != std::string_view::npos) std::ranges::replace(with_feeds = lines, '\r', '\n');
    const re2::StringPiece searched(with_feeds.empty() ? lines.data() : with_feeds.data(), lines.size());
    re2::StringPiece found;
    if (lines.empty() || !across_lines_->Match(searched, 0, searched.size(), RE2::UNANCHORED, &found, 1)) return lines;
    return lines.substr(0, start_of_line(lines, static_cast<std::size_t>(found.data() - searched.data())));
}

}  // namespace whilst::tools::files
