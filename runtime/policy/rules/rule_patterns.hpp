#pragma once

#include "runtime/policy/shell/shell_reach.hpp"

#include <whilst/glob.hpp>
#include <whilst/tool.hpp>

#include <string_view>

/// What goes between a rule's parentheses. The constructors throw `whilst::error` with the cause.
namespace whilst {

/// `*` stands for any run of bytes.
bool matches_wildcards(std::string_view pattern, std::string_view text);

class command_pattern {
public:
    explicit command_pattern(std::string_view pattern);

    /// `line` is that of `one`.
    bool allows(const shell_syntax::command& one, const shell_syntax::command_line& line) const;
    bool matches(const shell_syntax::command_line& line) const;
    /// Whether some value of the line's expansions might match, or the line does but for its options.
    bool may_match(const shell_syntax::command_line& line) const;

private:
    std::vector<std::string> alternatives_;
};

/// Where the file tools may go. Each path is resolved.
struct reachable_folders {
    std::filesystem::path workspace;
    std::vector<std::filesystem::path> added;
};

class path_pattern {
public:
    /// A guard, which denies or asks, also covers what is in a folder that it matches, a bare
    /// name at any depth, and the place that a link leads to.
    path_pattern(std::string_view pattern, const reachable_folders& reach, bool is_guard);

    bool matches(std::string_view path) const;

    /// False if no file tool could come to a path that matches.
    bool is_in_reach() const { return is_in_reach_; }

private:
    std::vector<glob_pattern> alternatives_;
    std::vector<glob_pattern> outside_;  ///< For absolute paths, without their first slash.

    bool is_in_reach_ = true;
    std::string workspace_;  ///< Set if the pattern starts above the workspace.
};

/// Throws `invalid_configuration`, which lists the tools, if there is no such tool.
const tool& tool_named(std::string_view name, std::span<const tool> tools);

/// Whether a person might take a command for the one in a pattern, though its options are elsewhere, spelled together
/// or apart, or more: `git -C . push` for `git push *`, or `rm -f -r x` for `rm -rf *`. Both have NUL between their
/// words. Past `known` bytes of `line`, an expansion could give any operand.
bool matches_loosely(std::string_view pattern, std::string_view line, std::size_t known);

}  // namespace whilst
