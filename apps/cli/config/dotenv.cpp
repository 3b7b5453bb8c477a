#include "config/dotenv.hpp"

#include "exit_status.hpp"
#include "terminal/input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

namespace whilst::cli {
namespace {

std::string_view first_line(std::string_view text) {
    return text.substr(0, text.find_first_of("\r\n"));
}

std::string_view without_export(std::string_view line) {
    constexpr std::string_view keyword = "export";
    const bool exported = line.starts_with("export ") || line.starts_with("export\t");
    return exported ? trimmed(line.substr(keyword.size())) : line;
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

error broken_line(std::string_view before, std::string_view name) {
    const auto number = 1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r'));
    return usage_error(fmt::format(".env, line {0}: write {1}=value or {1}=\"value\", with both quotes", number, name));
}

}  // namespace

named_values parse_dotenv(std::string_view text, std::span<const std::string_view> names) {
    named_values values;
    for (auto rest = text; !rest.empty(); rest.remove_prefix(std::min(first_line(rest).size() + 1, rest.size()))) {
        const auto before = text.substr(0, text.size() - rest.size());
        const auto line = first_line(rest);
        const auto statement = without_export(trimmed(line));
        if (statement.starts_with('#')) continue;
        const auto name = trimmed(statement.substr(0, statement.find_first_of("=:")));
        // A bare name only asks a shell or Docker to pass the variable on.
        if (name == statement) continue;

        std::optional<std::string> value;
        if (const auto sign = line.find_first_of("=:"); line[sign] == '=') {
            rest.remove_prefix(sign + 1);
            value = take_value(rest);
        }
        if (std::ranges::find(names, name) == names.end()) continue;
        if (!value) throw broken_line(before, name);
        values[std::string(name)] = *value;
    }
    return values;
}

}  // namespace whilst::cli
