#include "apps/cli/terminal/layout.hpp"

#include "apps/cli/terminal/console.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace whilst::cli {
namespace {

std::string table_cell(std::string_view content) {
    return boost::algorithm::replace_all_copy(text::printable(excerpt(content)), "\t", " ");
}

// No character takes more columns than bytes.
std::string fit_line(std::string line, std::size_t width) {
    constexpr std::string_view ellipsis = "...";
    if (width == 0 || line.size() <= width) return line;
    return std::string(text::head(line, width - ellipsis.size())).append(ellipsis);
}

}  // namespace

std::string layout_table(std::span<const table_row> rows, std::size_t width) {
    constexpr std::size_t narrowest_last_column = 16;
    std::vector<std::size_t> widths(rows.front().size() - 1);
    for (const table_row& row : rows) {
        for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], table_cell(row[i]).size());
    }
    std::string table;
    for (const table_row& row : rows) {
        std::string line;
        for (std::size_t i = 0; i < widths.size(); ++i) line += fmt::format("{:{}}  ", table_cell(row[i]), widths[i]);
        const std::size_t room = width == 0 ? 0 : std::max(width, line.size() + narrowest_last_column);
        table += fit_line(line + table_cell(row.back()), room) + '\n';
    }
    return table;
}

std::string layout_quote(std::string_view text) {
    if (text.empty()) return "";
    if (text.ends_with('\n')) text.remove_suffix(1);
    return "  | " + boost::algorithm::replace_all_copy(text::printable(text), "\n", "\n  | ") + '\n';
}

// JSON may hold some control characters as they are. `printable` spells them \xNN, which JSON spells \u00NN. Some
// readers split lines at Unicode's separators.
std::string layout_json(const json::value& value) {
    std::string serialized = json::serialize(value);
    if (std::ranges::all_of(serialized, [](unsigned char byte) { return byte <= '~'; })) return serialized;
    std::string spelled;
    bool escaped = false;
    for (const char byte : text::printable(serialized)) {
        spelled += escaped && byte == 'x' ? std::string_view("u00") : std::string_view(&byte, 1);
        escaped = !escaped && byte == '\\';
    }
    boost::replace_all(spelled, "\u2028", "\\u2028");
    return boost::replace_all_copy(spelled, "\u2029", "\\u2029");
}

std::string layout_cost(double dollars) {
    return fmt::format("${:.{}f}", dollars, dollars < 0.1 ? 4 : 2);
}

std::string layout_age(std::int64_t then) {
    namespace chrono = std::chrono;
    const duration age(std::max<std::int64_t>(unix_time() - then, 0));
    if (age >= chrono::days(2)) return fmt::format("{}d", chrono::floor<chrono::days>(age).count());
    if (age >= chrono::hours(2)) return fmt::format("{}h", chrono::floor<chrono::hours>(age).count());
    if (age >= chrono::minutes(2)) return fmt::format("{}m", chrono::floor<chrono::minutes>(age).count());
    return fmt::format("{}s", chrono::floor<chrono::seconds>(age).count());
}

}  // namespace whilst::cli
