#include "tools/files/near_miss.hpp"

#include "store/base/strings.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/line_endings.hpp"
#include "tools/files/line_reader.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <bitset>
#include <map>
#include <unordered_map>

namespace whilst::tools::files {
namespace {

constexpr std::size_t most_names_compared = 2000;
constexpr std::size_t most_bytes_compared = std::size_t{1} << 20U;
constexpr std::size_t most_lines_suggested = 20;
constexpr std::size_t longest_suggestion = 3000;
constexpr double least_likeness = 0.6;

/// The same for texts that differ only in case, accents, white space or the shape of quotes and dashes.
std::string looks_of(std::string_view text) {
    std::string looks(text);
    if (std::ranges::any_of(text, [](unsigned char byte) { return byte > 0x7F; })) {
        constexpr int how = UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE | UTF8PROC_LUMP |
                            UTF8PROC_STRIPMARK;
        utf8proc_uint8_t* mapped = nullptr;
        const auto size = ::utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text),
                                         &mapped, static_cast<utf8proc_option_t>(how));
        if (size >= 0) looks.assign(reinterpret_cast<const char*>(mapped), static_cast<std::size_t>(size));
        std::free(mapped);
    }
    std::erase_if(looks, [](unsigned char byte) { return byte <= ' '; });
    return text::lower_case(looks);
}

using letter_pairs = std::bitset<2048>;

letter_pairs pairs_in(std::string_view looks) {
    letter_pairs pairs;
    std::size_t previous = 0;
    for (const unsigned char byte : looks) pairs.set((std::exchange(previous, byte) * 61 + byte) % pairs.size());
    return pairs;
}

/// Dice's coefficient, from 0 to 1.
double likeness(const letter_pairs& one, const letter_pairs& other) {
    return 2.0 * static_cast<double>((one & other).count()) / static_cast<double>(one.count() + other.count() + 1);
}

/// As a JSON string would spell it, since a model cannot copy a difference that it cannot see.
std::string with_escapes(std::string_view name) {
    std::string spelled;
    while (!name.empty()) {
        utf8proc_int32_t point = 0;
        const auto size =
            ::utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(name.data()), std::ssize(name), &point);
        const auto taken = name.substr(0, static_cast<std::size_t>(std::max<utf8proc_ssize_t>(size, 1)));
        spelled += point > 0x7F && point <= 0xFFFF ? fmt::format("\\u{:04x}", point) : std::string(taken);
        name.remove_prefix(taken.size());
    }
    return spelled;
}

std::vector<std::string> looks_of_lines(std::string_view text) {
    std::vector<std::string> lines;
    while (!text.empty()) lines.push_back(looks_of(take_line(text)));
    return lines;
}

/// Where most of the wanted lines look the same as the file's.
std::optional<std::ptrdiff_t> best_overlap(std::span<const std::string> lines, std::span<const std::string> wanted) {
    std::unordered_map<std::string_view, std::ptrdiff_t> positions;
    for (const std::string& line : wanted) positions.emplace(line, &line - wanted.data());
    std::map<std::ptrdiff_t, std::size_t> votes;
    for (const std::string& line : lines) {
        const auto known = positions.find(line);
        // A lone bracket is found everywhere.
        if (known != positions.end() && line.size() > 2) votes[&line - lines.data() - known->second] += line.size();
    }
    const auto best = std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; });
    return best == votes.end() ? std::nullopt : std::optional(best->first);
}

/// Where the longest of the wanted lines has its closest match.
std::optional<std::ptrdiff_t> best_likeness(std::span<const std::string> lines, std::span<const std::string> wanted) {
    const auto longest = std::ranges::max_element(wanted, {}, &std::string::size);
    const letter_pairs pairs = pairs_in(*longest);
    std::optional<std::ptrdiff_t> best;
    double highest = least_likeness;
    for (const std::string& line : lines) {
        const bool holds_it = !longest->empty() && line.find(*longest) != std::string::npos;
        const double score = holds_it ? 1 : likeness(pairs, pairs_in(line));
        if (score <= highest) continue;
        highest = score;
        best = &line - lines.data() - (longest - wanted.begin());
    }
    return best;
}

}  // namespace

std::string similar_name_hint(const tool_context& context, const location& where) {
    std::error_code unknown;
    std::filesystem::path missing = where.absolute;
    while (missing.has_relative_path() && !exists(missing.parent_path(), unknown)) missing = missing.parent_path();
    const std::string rest = where.absolute.native().substr(missing.native().size());
    const std::size_t tail_size = missing.filename().native().size() + rest.size();
    if (tail_size > where.relative.size()) return {};
    const std::string folder = where.relative.substr(0, where.relative.size() - tail_size);

    const std::string wanted = looks_of(missing.filename().native());
    const letter_pairs pairs = pairs_in(wanted);
    std::string best;
    double highest = least_likeness;
    for (const auto& entry : entries_of(missing.parent_path(), most_names_compared)) {
        const std::string name = entry.filename();
        const std::string looks = looks_of(name);
        const double score = looks == wanted ? 1 : likeness(pairs, pairs_in(looks));
        if (score <= highest || name == missing.filename()) continue;
        std::string whole = fmt::format("{}{}{}", folder, name, rest);
        if (!context.may_read(whole)) continue;
        highest = score;
        best = std::move(whole);
    }
    if (best.empty()) return {};
    return fmt::format(" Did you mean \"{}\"?", text::printable(highest == 1 ? with_escapes(best) : best));
}

location locate_existing(const tool_context& context, std::string_view path) {
    location where = locate(context.storage(), path);
    if (examine(where)) return where;
    throw error(errc::file_not_found,
                fmt::format("there is no {}.{}", where.name(), similar_name_hint(context, where)));
}

std::string nearest_lines(std::string_view content, std::string_view wanted) {
    content = text::head_lines(content, most_bytes_compared);
    const auto lines = looks_of_lines(content);
    const auto wanted_lines = looks_of_lines(text::head(wanted, longest_suggestion));
    if (wanted_lines.empty()) return {};
    auto start = best_overlap(lines, wanted_lines);
    if (!start) start = best_likeness(lines, wanted_lines);
    if (!start) return {};

    const auto first = static_cast<std::size_t>(std::max<std::ptrdiff_t>(*start, 0));
    for (std::size_t skipped = 0; skipped < first; ++skipped) take_line(content);
    std::string shown;
    for (std::size_t i = 0; i < std::min(wanted_lines.size(), most_lines_suggested); ++i) shown += take_line(content);
    return fmt::format("\nThe nearest text is from line {}{}:\n{}{}", first + 1,
                       shown.find('\t') != std::string::npos ? ", and has tabs" : "",
                       displayable(text::head_lines(shown, longest_suggestion)),
                       shown.size() > longest_suggestion ? "[...]" : "");
}

}  // namespace whilst::tools::files
