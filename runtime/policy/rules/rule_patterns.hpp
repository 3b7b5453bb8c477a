#pragma once

#include "policy/shell/shell_reach.hpp"

#include <whilst/glob.hpp>
#include <whilst/tool.hpp>

/// What goes between a rule's parentheses. The constructors throw `whilst::error` with the cause.
namespace whilst {

/// `*` stands for any run of bytes.
bool matches_wildcards(std::string_view pattern, std::string_view text);

class command_pattern {
public:
    explicit command_pattern(std::string_view pattern);

    bool allows(const shell_syntax::command& one) const;
    bool matches(const shell_syntax::command_line& line) const;
    /// Whether some value of the line's expansions might match.
    bool may_match(const shell_syntax::command_line& line) const;

private:
    std::vector<std::string> alternatives_;
};

class path_pattern {
public:
    /// `workspace` is resolved. A guard, which denies or asks, also covers what is in a folder that it matches, a bare
    /// name at any depth, and the place that a link leads to.
    path_pattern(std::string_view pattern, const std::filesystem::path& workspace, bool is_guard);

    bool matches(std::string_view path) const;

private:
    std::vector<glob_pattern> alternatives_;
    bool is_guard_;
};

/// Throws `invalid_configuration`, which lists the tools, if there is no such tool.
const tool& tool_named(std::string_view name, std::span<const tool> tools);

}  // namespace whilst
