#include "apps/cli/settings/settings_file.hpp"

#include "apps/cli/terminal/console.hpp"
#include "apps/cli/terminal/exit_status.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/stream_parser.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <vector>

namespace whilst::cli {
namespace {

constexpr std::size_t longest_key_path = 512;

std::string position_in_settings(const settings_file& file, std::size_t offset) {
    const auto before = std::string_view(file.text).substr(0, offset);
    const auto line = before.substr(before.find_last_of("\r\n") + 1);
    const auto starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80; };
    return fmt::format("{}, line {}, column {}", file.name,
                       1 + std::max(std::ranges::count(before, '\n'), std::ranges::count(before, '\r')),
                       1 + std::ranges::count_if(line, starts_character));
}

/// The offset just past `end`, or the size of `text` if it is not there.
std::size_t offset_past(std::string_view text, std::string_view end, std::size_t from) {
    const auto found = text.find(end, from);
    return found == std::string_view::npos ? text.size() : found + end.size();
}

std::size_t next_json_token(std::string_view text, std::size_t at) {
    while (true) {
        at = std::min(text.find_first_not_of(" \t\n", at), text.size());
        const auto pair = text.substr(at, 2);
        if (pair != "//" && pair != "/*") return at;
        at = offset_past(text, pair == "//" ? "\n" : "*/", at + 2);
    }
}

std::size_t end_of_json_token(std::string_view text, std::size_t at) {
    if (text[at++] != '"') return at;
    while (at < text.size() && text[at] != '"') at += text[at] == '\\' ? 2U : 1U;
    return std::min(at + 1, text.size());
}

/// An object or an array that the scan is inside.
struct open_container {
    std::string path;
    bool is_array = false;
    std::size_t index = 0;
    std::string key;
    std::set<std::string> keys;

    std::string member_path() const {
        if (is_array) return fmt::format("{}[{}]", path, index);
        return path.empty() ? key : path + '.' + key;
    }
};

/// The parser keeps neither places nor repeats, so the text, now known to be valid, is scanned for them.
void index_settings_keys(settings_file& file, std::string_view text) {
    std::vector<open_container> open;
    std::size_t previous = 0;
    for (auto at = next_json_token(text, 0); at < text.size();
         previous = at, at = next_json_token(text, end_of_json_token(text, at))) {
        const char token = text[at];
        if (token == '{' || token == '[') {
            open.push_back({.path = open.empty() ? "" : open.back().member_path(), .is_array = token == '['});
        } else if (token == '}' || token == ']') {
            open.pop_back();
        } else if (token == ',') {
            ++open.back().index;
        } else if (token == ':') {
            auto& object = open.back();
            const auto quoted = text.substr(previous, end_of_json_token(text, previous) - previous);
            object.key = std::string_view(boost::json::parse(quoted).as_string());
            const auto path = object.member_path();
            if (path.size() > longest_key_path) {
                throw usage_error(position_in_settings(file, previous) + ": the key's path is over 512 bytes long");
            }
            file.key_offsets[path] = previous;
            if (!object.keys.insert(object.key).second && !file.is_claude_codes())
                file.reject(path, "the key is given twice");
        }
    }
}

}  // namespace

void settings_file::parse() {
    // Any line ending ends a comment, as does the end of the file.
    std::string lines = text + '\n';
    std::ranges::replace(lines, '\r', '\n');
    const auto start = next_json_token(lines, 0);
    if (start == lines.size()) return;
    if (lines[start] != '{')
        throw usage_error(position_in_settings(*this, start) + ": settings are one object, in { }");

    boost::json::parse_options lenient;
    lenient.allow_comments = true;
    lenient.allow_trailing_commas = true;
    boost::json::stream_parser parser({}, lenient);
    boost::system::error_code failure;
    const std::size_t reached = parser.write(lines, failure);
    if (!failure) parser.finish(failure);
    if (failure) {
        throw usage_error(
            fmt::format("{}: not valid JSON: {}", position_in_settings(*this, reached), failure.message()));
    }
    root = std::move(parser.release().as_object());
    index_settings_keys(*this, lines);
}

std::string settings_file::locate(std::string_view key_path) const {
    while (true) {
        if (const auto key = key_offsets.find(key_path); key != key_offsets.end()) {
            return position_in_settings(*this, key->second);
        }
        const auto parent_end = key_path.find_last_of(".[");
        if (parent_end == std::string_view::npos) return name;
        key_path = key_path.substr(0, parent_end);
    }
}

void settings_file::reject(std::string_view key_path, std::string_view cause) const {
    throw usage_error(fmt::format("{}: {}: {}", locate(key_path), excerpt(key_path), cause));
}

}  // namespace whilst::cli
