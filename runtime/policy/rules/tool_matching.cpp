#include "runtime/policy/rules/tool_matching.hpp"

#include "runtime/policy/rules/rule_patterns.hpp"
#include "store/base/strings.hpp"

#include <whilst/error.hpp>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>

#include <algorithm>

namespace whilst {

bool may_name_late_tool(std::string_view entry) {
    return entry.starts_with(late_tool_prefix) || entry.starts_with('/');
}

bool covers_tool(std::string_view entry, std::string_view tool_name) {
    if (!tool_name.starts_with(late_tool_prefix) || !may_name_late_tool(entry)) return entry == tool_name;
    if (entry.starts_with('/')) {
        return RE2::PartialMatch(std::string(tool_name),
                                 RE2(std::string(entry.substr(1, entry.size() - 2)), RE2::Quiet));
    }
    // A server's names are cleaned for the providers, and one of over 64 bytes has a hash after its first 55.
    std::string pattern = entry.size() > 64 ? std::string(entry.substr(0, 55)) + '*' : std::string(entry);
    static const RE2 refused(R"([^\w*-])");
    RE2::GlobalReplace(&pattern, refused, "_");
    return matches_wildcards(pattern, tool_name) || tool_name.starts_with(pattern + "__");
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
