#pragma once

#include <whilst/policy.hpp>

#include <filesystem>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace whilst {

struct rule {
    whilst::permission permission = permission::deny;
    std::string text;    ///< Such as `shell`, `shell(npm test *)` or `write_file(src/**)`. See docs/permissions.md.
    std::string source;  ///< Where it came from, for messages.
    /// It was written for another agent, so it may name a path out of reach, or guard a whole compound command.
    bool is_foreign = false;
};

/// Deny beats ask, ask beats allow, and `default_policy` judges what no rule covers. Rules are not a sandbox.
/// Throws `invalid_configuration`, naming the source, for a rule that is malformed or names none of `tools`.
policy make_rule_policy(std::span<const rule> rules, std::span<const tool> tools,
                        const std::filesystem::path& workspace,
                        std::span<const std::filesystem::path> added_folders = {});

/// Allow rules that together cover `attempt`, and calls much like it. `tools` is needed only for an action that a host
/// has made without its `subject_kind`.
std::vector<std::string> rules_allowing(const action& attempt, std::span<const tool> tools = {});

/// The name of the one of `tools` whose rules guard every read, or every write, of a file. Empty if there is none.
std::string tool_standing_for(effect does, std::span<const tool> tools);

/// Each word of a bash command that may name a file, without its quotes and with its expansions as written. That takes
/// in redirections, values after `=`, and the words within a word, as in `sh -c 'a b'`.
std::set<std::string> words_in_command(std::string_view command);

/// The words of each simple command in the same way, those of `sh -c` too. Redirections are left out.
std::vector<std::vector<std::string>> commands_in(std::string_view command);

/// The words of each command, if it is only a list or a pipeline of programs and words that need no expansion.
std::vector<std::vector<std::string>> literal_commands_in(std::string_view command);

/// As one word of bash.
std::string shell_word(std::string_view text);

/// The pattern that matches this path, whatever characters it holds.
std::string literal_path_pattern(std::string_view path);

}  // namespace whilst
