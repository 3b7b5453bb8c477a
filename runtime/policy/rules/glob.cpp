#include <whilst/error.hpp>
#include <whilst/glob.hpp>

#include <algorithm>
#include <cwctype>
#include <optional>
#include <span>

namespace whilst {
namespace glob_syntax {
namespace {

constexpr std::size_t longest_pattern = 4096;
constexpr std::size_t most_alternatives = 256;
constexpr std::size_t nowhere = std::string_view::npos;
constexpr std::string_view any_folders = "**";

/// Characters stay as UTF-8, whose bytes sort in the order of their code points.
std::string_view take_character(std::string_view& text) {
    std::size_t size = 1;
    while (size < text.size() && (static_cast<unsigned char>(text[size]) & 0xC0U) == 0x80U) ++size;
    const auto character = text.substr(0, size);
    text.remove_prefix(size);
    return character;
}

std::string_view take_literal(std::string_view& pattern) {
    if (pattern.size() > 1 && pattern.front() == '\\') pattern.remove_prefix(1);
    return take_character(pattern);
}

std::string_view take_name(std::string_view& path) {
    const auto name = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), name.size() + 1));
    return name;
}

/// Takes one member of a class: a character, a range or a named class.
bool take_member(std::string_view& members, std::string_view character) {
    if (const auto end = members.starts_with("[:") ? members.substr(0, 10).find(":]", 2) : nowhere; end != nowhere) {
        const auto kind = std::wctype(std::string(members.substr(2, end - 2)).c_str());
        members.remove_prefix(end + 2);
        return character.size() == 1 && std::iswctype(static_cast<unsigned char>(character.front()), kind) != 0;
    }
    const auto lowest = take_literal(members);
    if (members.size() < 2 || members[0] != '-' || members[1] == ']') return character == lowest;
    members.remove_prefix(1);
    const auto highest = take_literal(members);
    return lowest <= character && character <= highest;
}

/// Takes nothing, and gives nothing, if the class is never closed.
std::optional<bool> take_class(std::string_view& pattern, std::string_view character) {
    auto members = pattern.substr(1);
    const bool negated = members.starts_with('!') || members.starts_with('^');
    if (negated) members.remove_prefix(1);
    bool found = false;
    while (!members.empty()) {
        found = take_member(members, character) || found;
        if (members.starts_with(']')) {
            pattern = members.substr(1);
            return found != negated;
        }
    }
    return std::nullopt;
}

/// Takes the part of `pattern` that stands for one character.
bool take_single(std::string_view& pattern, std::string_view character) {
    if (pattern.front() == '?') {
        pattern.remove_prefix(1);
        return true;
    }
    if (pattern.front() == '[') {
        if (const auto found = take_class(pattern, character)) return *found;
    }
    return take_literal(pattern) == character;
}

// Only the latest star is ever retried: whatever an earlier one could take instead, this one can take too.
bool name_matches(std::string_view pattern, std::string_view name, bool as_written) {
    if (as_written && pattern == name) return true;
    std::optional<std::string_view> after_star;
    std::string_view retry;
    while (!name.empty()) {
        if (pattern.starts_with('*')) {
            pattern.remove_prefix(1);
            after_star = pattern;
            retry = name;
        } else if (pattern.empty() || !take_single(pattern, take_character(name))) {
            if (!after_star) return false;
            take_character(retry);
            pattern = *after_star;
            name = retry;
        }
    }
    return pattern.find_first_not_of('*') == nowhere;
}

// The same method, with names for characters.
bool path_matches(std::span<const std::string> parts, std::string_view path, bool as_written) {
    std::optional<std::size_t> after_star;
    std::string_view retry;
    std::size_t next = 0;
    while (!path.empty()) {
        if (next < parts.size() && parts[next] == any_folders) {
            after_star = ++next;
            retry = path;
        } else if (next == parts.size() || !name_matches(parts[next++], take_name(path), as_written)) {
            if (!after_star) return false;
            take_name(retry);
            next = *after_star;
            path = retry;
        }
    }
    return next == parts.size();
}

bool may_go_on(std::span<const std::string> parts, std::string_view folder, bool as_written) {
    for (const auto& part : parts) {
        if (folder.empty() || part == any_folders) return true;
        if (!name_matches(part, take_name(folder), as_written)) return false;
    }
    return false;
}

/// The places of the opening brace, commas and closing brace of the first outermost group. Empty if there is none.
std::vector<std::size_t> first_group(std::string_view pattern) {
    std::vector<std::vector<std::size_t>> open;
    std::vector<std::size_t> first;
    for (std::string_view rest = pattern; !rest.empty();) {
        const std::size_t at = pattern.size() - rest.size();
        const char mark = rest.front();
        take_single(rest, " ");
        if (mark == '{') open.emplace_back();
        if (open.empty() || (mark != '{' && mark != ',' && mark != '}')) continue;
        open.back().push_back(at);
        if (mark != '}') continue;
        if (open.back().size() > 2 && (first.empty() || open.back().front() < first.front())) first = open.back();
        open.pop_back();
    }
    return first;
}

/// Finding that a class is never closed takes a scan to the end, so it is done once, and not for each alternative.
std::string escape_unclosed_classes(std::string_view pattern) {
    std::string escaped;
    while (!pattern.empty()) {
        const std::string_view start = pattern;
        take_single(pattern, " ");
        const auto taken = start.substr(0, start.size() - pattern.size());
        escaped.append(taken.starts_with('[') && !taken.ends_with(']') ? "\\" : "").append(taken);
    }
    return escaped;
}

std::vector<std::string> expand(std::string_view pattern) {
    std::vector<std::string> finished;
    std::vector<std::string> waiting{escape_unclosed_classes(pattern)};
    while (!waiting.empty()) {
        const std::string next = std::move(waiting.back());
        waiting.pop_back();
        const auto marks = first_group(next);
        if (marks.empty()) finished.push_back(next);
        for (std::size_t i = 1; i < marks.size(); ++i) {
            waiting.push_back(next.substr(0, marks.front()) +
                              next.substr(marks[i - 1] + 1, marks[i] - marks[i - 1] - 1) +
                              next.substr(marks.back() + 1));
        }
        if (finished.size() + waiting.size() > most_alternatives) {
            throw error(errc::invalid_arguments, "the pattern has more than 256 alternatives");
        }
    }
    return finished;
}

std::vector<std::string> split(std::string_view pattern) {
    std::vector<std::string> parts;
    // An absolute pattern keeps its empty first part, so that it matches no relative path.
    if (pattern.starts_with('/')) parts.emplace_back();
    while (!pattern.empty()) {
        const auto part = take_name(pattern);
        if (!part.empty() && (part != "." || (parts.empty() && pattern.empty()))) parts.emplace_back(part);
    }
    if (!parts.empty() && parts.back() == any_folders) parts.emplace_back("*");
    return parts;
}

}  // namespace
}  // namespace glob_syntax

glob_pattern::glob_pattern(std::string_view pattern, braces syntax) : tries_as_written_(syntax != braces::literal) {
    if (pattern.size() > glob_syntax::longest_pattern) {
        throw error(errc::invalid_arguments, "the pattern is longer than 4096 bytes");
    }
    if (syntax == braces::literal) {
        alternatives_.push_back(glob_syntax::split(pattern));
        return;
    }
    for (const auto& choice : glob_syntax::expand(pattern)) alternatives_.push_back(glob_syntax::split(choice));
    if (alternatives_.size() > 1) alternatives_.push_back(glob_syntax::split(pattern));
}

bool glob_pattern::matches(std::string_view path) const {
    return std::ranges::any_of(
        alternatives_, [&](const auto& parts) { return glob_syntax::path_matches(parts, path, tries_as_written_); });
}

bool glob_pattern::may_match_inside(std::string_view folder) const {
    return std::ranges::any_of(
        alternatives_, [&](const auto& parts) { return glob_syntax::may_go_on(parts, folder, tries_as_written_); });
}

}  // namespace whilst
