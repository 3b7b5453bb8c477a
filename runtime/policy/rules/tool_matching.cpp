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

std::string full_name(std::string_view server, std::string_view tool) {
    return fmt::format("{}{}__{}", late_tool_prefix, server, tool);
}

std::string with_hash(std::string_view name, std::string_view of) {
    return fmt::format("{:.{}}_{:.8}", name, kept_of_long_name, store::derived_uuid(of));
}

/// What stands for a server whose name, made fit, would be another's too. A long tool's name keeps all of it.
std::string marked_name(std::string_view server) {
    return fmt::format("{:.32}_{:.8}", cleaned_name(server), store::derived_uuid(server));
}

std::string name_among(const std::string& server, std::span<const std::string> servers) {
    const std::string cleaned = cleaned_name(server);
    const auto is_alike = [&](const std::string& other) { return other != server && cleaned_name(other) == cleaned; };
    return cleaned != server && std::ranges::any_of(servers, is_alike) ? marked_name(server) : cleaned;
}

bool fits_any(std::string_view entry, const std::vector<std::string>& names) {
    if (!entry.starts_with('/'))
        return std::ranges::any_of(names, [entry](const std::string& name) { return matches_wildcards(entry, name); });
    const RE2 expression(std::string(entry.substr(1, entry.size() - 2)), RE2::Quiet);
    return std::ranges::any_of(names, [&](const std::string& name) { return RE2::PartialMatch(name, expression); });
}

}  // namespace

std::vector<std::string> late_tool_names(std::span<const remote_name> tools, std::span<const std::string> servers) {
    std::vector<std::string> names;
    names.reserve(tools.size());
    for (const remote_name& one : tools) {
        const std::string exact = full_name(name_among(one.server, servers), one.tool);
        names.push_back(exact.size() > longest_tool_name ? with_hash(cleaned_name(exact), exact) : cleaned_name(exact));
    }
    const std::multiset<std::string> wanted(names.begin(), names.end());
    std::set<std::string> given;
    for (std::size_t i = 0; i < tools.size(); ++i) {
        const auto& [server, tool] = tools[i];
        if (wanted.count(names[i]) > 1 && names[i] != full_name(name_among(server, servers), tool))
            names[i] = with_hash(names[i], tool);
        for (std::string of = server; !given.insert(names[i]).second; of += std::to_string(i))
            names[i] = with_hash(names[i], of);
    }
    return names;
}

bool may_name_late_tool(std::string_view entry) {
    return entry.starts_with(late_tool_prefix) || entry.starts_with('/');
}

bool covers_tool(std::string_view entry, std::string_view tool_name, const remote_name& remote) {
    if (!tool_name.starts_with(late_tool_prefix) || !may_name_late_tool(entry)) return entry == tool_name;
    std::vector<std::string> names{std::string(tool_name)};
    if (remote.server.empty()) return fits_any(entry, names) || tool_name.starts_with(std::string(entry) + "__");
    const std::string marked = marked_name(remote.server);
    const std::string server = tool_name.starts_with(full_name(marked, "")) ? marked : cleaned_name(remote.server);
    const std::string prefix(late_tool_prefix);
    if (entry == prefix + remote.server || entry == prefix + server) return true;
    names.push_back(full_name(remote.server, remote.tool));
    // A name that is fit as it stands, and is not this tool's, is another's.
    const std::string mixed = full_name(server, remote.tool);
    if (mixed.size() > longest_tool_name || mixed != cleaned_name(mixed)) names.push_back(mixed);
    return fits_any(entry, names);
}

bool may_cover_tool(std::string_view entry, std::string_view tool_name, const remote_name& remote) {
    if (covers_tool(entry, tool_name, remote)) return true;
    if (!tool_name.starts_with(late_tool_prefix) || !may_name_late_tool(entry)) return false;
    if (!remote.server.empty()) {
        const std::string server = cleaned_name(remote.server);
        const std::string tool = cleaned_name(remote.tool);
        const std::vector<std::string> names{full_name(remote.server, remote.tool), full_name(remote.server, tool),
                                             full_name(server, remote.tool), full_name(server, tool)};
        // A gateway offers other servers' tools as `SERVER__TOOL`, so an entry may also be the start of a name.
        const std::string start = std::string(entry) + "__";
        return fits_any(entry, names) ||
               std::ranges::any_of(names, [&](const std::string& name) { return name.starts_with(start); });
    }
    // A job that release 0.2.0 started has only the name that was made fit, so the entry is made fit too.
    std::string pattern = cleaned_name(entry, "*");
    if (pattern.size() > longest_tool_name) pattern.replace(kept_of_long_name, std::string::npos, "*");
    return covers_tool(pattern, tool_name, remote);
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
