#pragma once

#include <string>
#include <string_view>
#include <vector>

/// As much of bash's grammar as rules need. It may take a harmless script for an obscure one, but never the reverse.
namespace whilst::shell_syntax {

inline constexpr std::size_t deepest_nesting = 32;
inline constexpr std::size_t all_of_it = std::string::npos;

struct word {
    std::string text;               ///< Without its quotes. Expansions are as they were written.
    std::string bare;               ///< What is left if each expansion gives nothing. NUL stands for `$IFS`.
    std::size_t known = all_of_it;  ///< How much of `text` comes before its first expansion or wildcard.
    bool is_quoted = false;
    bool has_braces = false;

    bool is_literal() const { return known == all_of_it; }
};

struct command {
    std::vector<word> words;  ///< Without redirections, or leading keywords and assignments.
    std::string input;        ///< Its here-documents and here-strings.
};

struct script {
    /// Those in groups, loops and substitutions too.
    std::vector<command> commands;
    /// The words that no command has among its own: assignments, and the targets of redirections.
    std::vector<std::string> other_words;
    /// It is only lists and pipelines of named programs, which redirect to no file and substitute no command.
    bool is_plain = true;
    /// It is one command with no operator, which would be plain but for its redirections.
    bool is_simple_command = true;
    /// False if it is over 1 MiB or nested too deeply, so that commands may be missing.
    bool is_whole = true;
};

script read_script(std::string_view source);

bool is_assignment(std::string_view text);
/// Whether a command may follow this word, as it does `then` or `!`.
bool is_leading_keyword(std::string_view text);
/// Whether `text` is in a list of names with a space before and after each.
bool is_among(std::string_view text, std::string_view names);

}  // namespace whilst::shell_syntax
