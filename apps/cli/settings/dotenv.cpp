#include "apps/cli/settings/dotenv.hpp"

#include "apps/cli/terminal/exit_status.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace whilst::cli {
namespace {

std::string_view first_line(std::string_view text) {
    return text.substr(0, text.find_first_of("\r\n"));
}

// As they are pasted from a shell's, cmd's or PowerShell's lines.
std::string_view without_export(std::string_view line) {
    for (const std::string_view keyword : {"export ", "export\t", "set ", "SET ", "$env:", "$Env:", "declare -x "}) {
        if (line.starts_with(keyword)) return trimmed(line.substr(keyword.size()));
    }
    return line;
}

std::string_view without_comment(std::string_view value) {
    return trimmed(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
}

// `rest` starts at the opening quote and, if the value is well formed, is left just past the closing one.
std::optional<std::string> take_quoted(std::string_view& rest) {
    const char quote = rest.front();
    std::string value;
    std::size_t at = 1;
    for (; at < rest.size() && rest[at] != quote; ++at) {
        const auto pair = rest.substr(at, 2);
        if (quote == '"' && (pair == "\\\"" || pair == "\\\\")) ++at;
        value += rest[at];
    }
    if (at == rest.size()) return std::nullopt;
    const auto after = trimmed(first_line(rest.substr(at + 1)));
    if (!after.empty() && !after.starts_with('#')) return std::nullopt;
    rest.remove_prefix(at + 1);
    return value;
}

// `rest` starts just past the `=`, and is left somewhere on the value's last line.
std::optional<std::string> take_value(std::string_view& rest) {
    const auto line = first_line(rest);
    const auto value = trimmed(line);
    if (!value.starts_with('"') && !value.starts_with('\'')) return std::string(without_comment(line));
    rest.remove_prefix(line.find(value.front()));
    return take_quoted(rest);
}

error error_in_line(std::string_view before, std::string_view cause) {
    const auto number = 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
    return usage_error(fmt::format(".env, line {}: {}", number, cause));
}

error broken_line(std::string_view before, std::string_view name) {
    return error_in_line(before, fmt::format("write {0}=value or {0}=\"value\", with both quotes", name));
}

}  // namespace

std::string_view flaw_in_dotenv_value(std::string_view value) {
    if (value.starts_with('$') || value.starts_with('`') || value.find("${") != std::string_view::npos) {
        return "refers to a variable or a command, which whilst does not expand: write the value itself";
    }
    for (const std::string_view quote : {"\u201c", "\u201d", "\u2018", "\u2019"}) {
        if (value.starts_with(quote)) return "has typographic quotes: use plain ones, or none";
    }
    if (value.ends_with(';') || value.find('=', value.find(' ')) != std::string_view::npos) {
        return "has more than its value on the line";
    }
    return text::is_utf8(value) ? "" : "is not UTF-8";
}

named_values parse_dotenv(std::string_view text, std::span<const std::string_view> names) {
    named_values values;
    for (auto rest = text; !rest.empty(); rest.remove_prefix(std::min(first_line(rest).size() + 1, rest.size()))) {
        const auto before = text.substr(0, text.size() - rest.size());
        const auto line = first_line(rest);
        const auto statement = without_export(trimmed(text::without_utf8_mark(line)));
        if (statement.starts_with('#')) continue;
        for (const std::string_view later : line.starts_with("export ") ? names : std::span<const std::string_view>()) {
            if (without_comment(statement).find(fmt::format(" {}=", later)) == std::string_view::npos) continue;
            throw error_in_line(before, fmt::format("give {} a line of its own", later));
        }
        const auto name = trimmed(statement.substr(0, statement.find_first_of("=:")));
        const auto first_word = statement.substr(0, statement.find_first_of(" \t"));
        if (first_word.size() < name.size() && std::ranges::count(names, first_word) > 0 &&
            !trimmed(name.substr(first_word.size())).starts_with('#')) {
            throw broken_line(before, first_word);
        }
        // A bare name only asks a shell or Docker to pass the variable on.
        if (name == statement) continue;

        std::optional<std::string> value;
        const auto name_at = static_cast<std::size_t>(name.data() - line.data());
        if (const auto sign = line.find_first_of("=:", name_at); line[sign] == '=') {
            rest.remove_prefix(sign + 1);
            value = take_value(rest);
        }
        if (std::ranges::find(names, name) == names.end()) continue;
        if (!value) throw broken_line(before, name);
        // `KEY=${KEY}` only passes the variable on.
        if (*value == fmt::format("${{{}}}", name) || *value == fmt::format("${}", name)) continue;
        values[std::string(name)] = *value;
    }
    return values;
}

}  // namespace whilst::cli
