#pragma once

#include <whilst/job.hpp>

#include <re2/re2.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

/// How rules and hooks name tools.
///
/// A server's tools arrive late, after rules and hooks have been checked. They are named `PREFIX__SERVER__TOOL`.
namespace whilst {

inline constexpr std::string_view late_tool_prefix = "mcp__";

/// A name for each of `tools`, made fit for the providers. Where several would get the same, only a tool whose own name
/// was fit keeps it, and the others end in a hash. The same holds among `servers`, which are all that are configured,
/// so that no name passes to another server when one is down.
std::vector<std::string> late_tool_names(std::span<const remote_name> tools, std::span<const std::string> servers);

/// Whether an entry of `hook::tools` may refer to a tool that arrives late, and so need not name a known one.
bool may_name_late_tool(std::string_view entry);

/// Whether a rule's tool, or an entry of `hook::tools`, covers a tool. Besides its name, a late tool is covered by
/// `PREFIX__SERVER`, by a name with wildcards and by an RE2 expression between slashes, each in the server's own
/// spelling too.
bool covers_tool(std::string_view entry, std::string_view tool_name, const remote_name& remote);

/// For a guard or a hook: also true if the entry fits the name that the tool would have, but for a hash at its end, or
/// a part of that name that ends before `__`.
bool may_cover_tool(std::string_view entry, std::string_view tool_name, const remote_name& remote);

/// A hook's `matcher`: a list of names, or else an RE2 expression. Throws `invalid_configuration`.
class tool_matcher {
public:
    explicit tool_matcher(std::string_view written);

    /// Empty for an expression.
    const std::vector<std::string>& listed() const { return listed_; }
    bool matches(std::string_view name) const;
    /// The entries for `hook::tools` that cover the late tools which match.
    std::vector<std::string> late_entries() const;

private:
    RE2 expression_;
    std::vector<std::string> listed_;
};

}  // namespace whilst
