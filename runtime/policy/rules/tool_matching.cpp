#include "runtime/policy/rules/tool_matching.hpp"

#include "runtime/policy/rules/rule_patterns.hpp"
#include "store/base/ids.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace whilst {

namespace {

// Providers take no longer name, so the rest of one is replaced with a hash.
constexpr std::size_t longest_tool_name = 64;
constexpr std::size_t kept_of_long_name = 55;

std::string cleaned_name(std::string_view name, std::string_view also_kept = {}) {
    std::string cleaned(name);
    const auto is_refused = [also_kept](char byte) {
        return !text::is_name_character(byte) && also_kept.find(byte) == std::string_view::npos;
    };
    std::ranges::replace_if(cleaned, is_refused, '_');
    return cleaned;
}

bool is_ascii(std::string_view text) {
    return std::ranges::all_of(text, [](unsigned char byte) { return byte <= 0x7f; });
}

std::string late_tool_name(std::string_view server, std::string_view tool, bool is_contested) {
    const std::string exact = fmt::format("{}{}__{}", late_tool_prefix, cleaned_name(server), tool);
    std::string name = cleaned_name(exact);
    const auto add_hash = [&name](std::string_view of) {
        name = fmt::format("{:.{}}_{:.8}", name, kept_of_long_name, store::derived_uuid(of));
    };
    if (exact.size() > longest_tool_name) add_hash(exact);
    if (is_contested) add_hash(tool);
    return name;
}

/// Whether `entry` is this tool's name in its server's own spelling. A server's name may itself hold `__`.
bool spells_tool(std::string_view entry, std::string_view tool_name) {
    if (!entry.starts_with(late_tool_prefix)) return false;
    entry.remove_prefix(late_tool_prefix.size());
    for (auto split = entry.find("__"); split != std::string_view::npos; split = entry.find("__", split + 1)) {
        for (const bool is_contested : {false, true}) {
            if (tool_name == late_tool_name(entry.substr(0, split), entry.substr(split + 2), is_contested)) return true;
        }
    }
    return false;
}

bool is_late_pair(std::string_view entry, std::string_view tool_name) {
    return tool_name.starts_with(late_tool_prefix) && may_name_late_tool(entry);
}

bool fits_pattern(std::string_view entry, std::string_view tool_name) {
    if (entry.starts_with('/'))
        return RE2::PartialMatch(std::string(tool_name),
                                 RE2(std::string(entry.substr(1, entry.size() - 2)), RE2::Quiet));
    std::string pattern = cleaned_name(entry, "*");
    if (entry.size() > longest_tool_name) pattern.replace(kept_of_long_name, std::string::npos, "*");
    return matches_wildcards(pattern, tool_name) || tool_name.starts_with(pattern + "__");
}

}  // namespace

std::vector<std::string> late_tool_names(std::span<const late_tool> tools) {
    std::vector<std::string> names;
    names.reserve(tools.size());
    for (const late_tool& one : tools) names.push_back(late_tool_name(one.server, one.name, false));
    const std::multiset<std::string> wanted(names.begin(), names.end());
    std::set<std::string> kept;
    for (auto name = names.begin(); const late_tool& one : tools) {
        const bool was_fit = std::ranges::all_of(one.name, text::is_name_character);
        if (wanted.count(*name) > 1 && !(was_fit && kept.insert(*name).second))
            *name = late_tool_name(one.server, one.name, true);
        ++name;
    }
    return names;
}

bool may_name_late_tool(std::string_view entry) {
    return entry.starts_with(late_tool_prefix) || entry.starts_with('/');
}

bool covers_tool(std::string_view entry, std::string_view tool_name) {
    if (!is_late_pair(entry, tool_name)) return entry == tool_name;
    if (spells_tool(entry, tool_name)) return true;
    // Letters outside ASCII all become `_`, so as the start of a tool's name they would cover strangers.
    const bool has_tool =
        entry.starts_with(late_tool_prefix) && entry.find("__", late_tool_prefix.size()) != std::string_view::npos;
    const bool is_vague = has_tool && !is_ascii(entry.substr(entry.rfind("__"))) && !entry.ends_with('*');
    return !is_vague && fits_pattern(entry, tool_name);
}

bool may_cover_tool(std::string_view entry, std::string_view tool_name) {
    if (covers_tool(entry, tool_name)) return true;
    if (!is_late_pair(entry, tool_name)) return false;
    static const RE2 hashed("(.*)_[0-9a-f]{8}");
    std::string usual;
    return fits_pattern(entry, tool_name) ||
           (RE2::FullMatch(std::string(tool_name), hashed, &usual) && fits_pattern(entry, usual));
}

tool_matcher::tool_matcher(std::string_view written)
    : expression_(std::string(text::strip(written) == "*" ? "" : text::strip(written)), RE2::Quiet) {
    if (!expression_.ok())
        throw error(errc::invalid_configuration, "not a valid RE2 expression: " + expression_.error());
    if (RE2::FullMatch(expression_.pattern(), R"([\w|, -]+)")) {
        boost::split(listed_, expression_.pattern(), boost::is_any_of("|, "), boost::token_compress_on);
    }
}

bool tool_matcher::matches(std::string_view name) const {
    return listed_.empty() ? RE2::PartialMatch(std::string(name), expression_) : std::ranges::count(listed_, name) > 0;
}

std::vector<std::string> tool_matcher::late_entries() const {
    std::vector<std::string> entries;
    std::ranges::copy_if(listed_, std::back_inserter(entries), may_name_late_tool);
    const std::string prefix(late_tool_prefix);
    const bool names_family = expression_.pattern().find(prefix.substr(0, prefix.find('_'))) != std::string::npos;
    if (listed_.empty() && (names_family || matches(prefix + "a__b")))
        entries.push_back('/' + expression_.pattern() + '/');
    return entries;
}

}  // namespace whilst
