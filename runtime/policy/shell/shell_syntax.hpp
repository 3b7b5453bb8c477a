#pragma once

#include <string>
#include <string_view>
#include <vector>

/// As much of bash's grammar as rules need. It may take a harmless script for an obscure one, but never the reverse.
namespace whilst::shell_syntax {

inline constexpr std::size_t deepest_nesting = 32;
/// The cost of one word or operator, beside its bytes.
inline constexpr std::size_t token_cost = 128;
inline constexpr std::size_t all_of_it = std::string::npos;

/// Stands for an expansion other than `$IFS` in a word's pattern. Bash keeps this byte for itself.
inline constexpr char expansion_mark = '\x01';

struct word {
    std::string text;               ///< Without its quotes. Expansions are as they were written.
    std::string pattern;            ///< As a glob, in which what was quoted is escaped. NUL stands for `$IFS`.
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
    /// Every simple command, including those in groups, loops and substitutions.
    std::vector<command> commands;
    /// The words that no command has among its own: assignments, and the targets of redirections.
    std::vector<word> other_words;
    /// It is only lists and pipelines of named programs, which redirect to no file and substitute no command.
    bool is_plain = true;
    /// It is one command with no operator, which would be plain but for its redirections.
    bool is_simple_command = true;
    /// False if it is over 1 MiB, nested too deeply or too costly to read, so that commands may be missing.
    bool is_whole = true;
    /// The work that reading it took, in units of about one ordinary byte. Whoever reads many scripts bounds the sum.
    std::size_t cost = 0;
};

script read_script(std::string_view source);

/// What a pattern gives if its wildcards match nothing, and each expansion is empty.
std::string bare_text(std::string_view pattern);

/// The length of the variable's name that `text` starts with.
std::size_t name_length(std::string_view text);
bool is_assignment(std::string_view text);
/// Whether a command may follow this word, as it does `then` or `!`.
bool is_leading_keyword(std::string_view text);
/// Whether `text` is in a list of names with a space before and after each.
bool is_among(std::string_view text, std::string_view names);

}  // namespace whilst::shell_syntax
