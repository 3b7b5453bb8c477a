#include "bench/report.hpp"

#include <boost/json.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <fstream>

namespace whilst::bench {
namespace {

namespace json = boost::json;

/// 1 is exactly on target, and more is better.
double headroom(const row& one) {
    constexpr double most_shown = 3;
    const double score = one.score();
    if (one.goal == goal::ratio_at_least) return std::min(score / one.target, most_shown);
    return score <= 0 ? most_shown : std::min(one.target / score, most_shown);
}

void save(const std::string& name, const std::string& content) {
    std::ofstream file(name);
    if (!(file << content << '\n').flush()) throw std::runtime_error("cannot write " + name);
}

}  // namespace

void write_json(const report& rows, const std::string& name) {
    json::array all;
    for (const row& one : rows) {
        all.push_back({{"name", one.name},
                       {"unit", one.unit},
                       {"median", one.measured.median()},
                       {"samples", json::value_from(one.measured.values)},
                       {"reference", one.reference_name},
                       {"reference_samples", json::value_from(one.reference.values)},
                       {"result", one.score()},
                       {one.goal == goal::ratio_at_least ? "at_least" : "at_most", one.target},
                       {"met", one.meets_target()}});
    }
    save(name, json::serialize(all));
}

void write_chart(const report& rows, const std::string& name) {
    constexpr int row_height = 22;
    constexpr int left = 440;
    constexpr int unit_width = 100;
    const int bottom = 40 + row_height * static_cast<int>(rows.size());
    std::string svg = fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 900 {0}" font-family="sans-serif" font-size="12">)"
        R"(<rect width="900" height="{0}" fill="white"/>)"
        R"(<text x="{1}" y="20">Result against target: longer is better, cut at three times</text>)",
        bottom + 24, left);
    for (int y = 36; const row& one : rows) {
        std::string label = one.name;
        std::erase(label, '`');
        const double width = headroom(one) * unit_width;
        svg += fmt::format(
            "\n"
            R"(<text x="{}" y="{}" text-anchor="end">{}</text><rect x="{}" y="{}" width="{:.0f}" height="14" fill="{}"/>)"
            R"(<text x="{:.0f}" y="{}">{} {}</text>)",
            left - 8, y + 11, label, left, y, width, one.meets_target() ? "#3b7ea1" : "#c8553d",
            left + std::max<double>(width, unit_width) + 6, y + 11, figure(one.measured.median()), one.unit);
        y += row_height;
    }
    svg += fmt::format(
        "\n"
        R"(<path d="M{0} 30V{1}" stroke="black" stroke-dasharray="3"/><text x="{0}" y="{2}" text-anchor="middle">target</text></svg>)",
        left + unit_width, bottom, bottom + 14);
    save(name, svg);
}

}  // namespace whilst::bench
