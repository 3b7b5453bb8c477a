#include "bench/report.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace whilst::bench {
namespace {

std::string with_spread(const samples& taken) {
    if (taken.values.size() == 1) return figure(taken.median());
    return fmt::format("{} ({} to {})", figure(taken.median()), figure(taken.quantile(0.25)),
                       figure(taken.quantile(0.75)));
}

}  // namespace

std::string figure(double value) {
    return std::abs(value) >= 100 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

double samples::quantile(double fraction) const {
    auto sorted = values;
    std::ranges::sort(sorted);
    const double place = fraction * static_cast<double>(sorted.size() - 1);
    const auto at = [&](double whole) { return sorted.at(static_cast<std::size_t>(whole)); };
    return std::lerp(at(std::floor(place)), at(std::ceil(place)), place - std::floor(place));
}

double row::score() const {
    if (goal == goal::value_at_most) return measured.median();
    if (goal == goal::difference_at_most) return measured.median() - reference.median();
    return measured.median() / reference.median();
}

bool row::meets_target() const {
    return goal == goal::ratio_at_least ? score() >= target : score() <= target;
}

void print_heading() {
    fmt::print("| Benchmark | Median (quartiles) | Reference | Result | Target |\n|---|---|---|---|---|\n");
}

void print_row(const row& one) {
    const char* mark = one.goal == goal::difference_at_most ? " more" : one.goal == goal::value_at_most ? "" : " x";
    const std::string reference =
        one.reference.values.empty() ? "" : one.reference_name + ": " + with_spread(one.reference);
    fmt::print("| {}, {} | {} | {} | {}{} | at {} {}{} |\n", one.name, one.unit, with_spread(one.measured), reference,
               figure(one.score()), mark, one.goal == goal::ratio_at_least ? "least" : "most", one.target,
               one.meets_target() ? "" : ": **missed**");
    std::fflush(stdout);
}

}  // namespace whilst::bench
