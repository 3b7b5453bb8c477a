#include "runtime/policy/shell/braces.hpp"
#include "store/base/strings.hpp"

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

// The method of `name_matches`, with `**` for the star and names for characters.
bool path_matches(std::span<const std::string> parts, std::string_view path, bool as_written) {
    std::optional<std::size_t> after_star;
    std::string_view retry;
    std::size_t next = 0;
    while (!path.empty()) {
        if (next < parts.size() && parts[next] == any_folders) {
            after_star = ++next;
            retry = path;
        } else if (next == parts.size() || !name_matches(parts[next++], text::take_field(path, '/'), as_written)) {
            if (!after_star) return false;
            text::take_field(retry, '/');
            next = *after_star;
            path = retry;
        }
    }
    return next == parts.size();
}

bool may_go_on(std::span<const std::string> parts, std::string_view folder, bool as_written) {
    for (const auto& part : parts) {
        if (folder.empty() || part == any_folders) return true;
        if (!name_matches(part, text::take_field(folder, '/'), as_written)) return false;
    }
    return false;
}

/// Escapes the braces and commas inside classes, and each bracket that is never closed. Finding that out takes a scan
/// to the end, so it is done once, and not for each alternative.
std::string with_classes_escaped(std::string_view pattern) {
    std::string escaped;
    while (!pattern.empty()) {
        const std::string_view start = pattern;
        take_single(pattern, " ");
        const bool is_class = start.starts_with('[');
        for (auto taken = start.substr(0, start.size() - pattern.size()); !taken.empty();) {
            const bool is_escaped = taken.size() > 1 && taken.starts_with('\\');
            const bool is_unclosed = is_class && !taken.ends_with(']') && taken.starts_with('[');
            const auto character = take_literal(taken);
            if (is_escaped || is_unclosed || (is_class && character.find_first_of("{,}") == 0)) escaped += '\\';
            escaped += character;
        }
    }
    return escaped;
}

std::vector<std::string> split(std::string_view pattern) {
    std::vector<std::string> parts;
    // An absolute pattern keeps its empty first part, so that it matches no relative path.
    if (pattern.starts_with('/')) parts.emplace_back();
    while (!pattern.empty()) {
        const auto part = text::take_field(pattern, '/');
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
    const auto choices = expand_braces(glob_syntax::with_classes_escaped(pattern), glob_syntax::most_alternatives);
    if (!choices) throw error(errc::invalid_arguments, "the pattern has more than 256 alternatives");
    for (const auto& choice : *choices) alternatives_.push_back(glob_syntax::split(choice));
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
