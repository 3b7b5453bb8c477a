#pragma once

#include "runtime/policy/shell/shell_syntax.hpp"

namespace whilst::shell_syntax {

/// Adds the commands of one source to a script. Bad syntax makes the script obscure, and reading goes on.
class reader {
public:
    reader(std::string_view source, script& into, std::size_t depth) : rest_(source), script_(into), depth_(depth) {}

    /// Reads to the end, or past the `)` that closes a substitution.
    void read_list(bool is_substitution);

private:
    struct list_state {
        std::size_t command = 0;  ///< An index, because substitutions add commands meanwhile.
        std::size_t parentheses = 0;
        std::size_t cases = 0;
        std::size_t arithmetic_at = all_of_it;  ///< The count of parentheses outside an open `((`.
        bool needs_command = false;
    };
    struct here_document {
        word delimiter;
        bool strips_tabs = false;
        std::size_t command = 0;
    };

    void begin_command(list_state& list);
    bool read_operator(list_state& list);
    void open_parenthesis(list_state& list);
    bool close_parenthesis(list_state& list);
    bool read_redirection(const list_state& list);
    void add_word(list_state& list, word next);
    void read_here_document(const here_document& pending);
    void skip_blanks();

    word read_word();
    void read_word_part(word& into);

    void read_double_quoted(word& into, bool to_the_end);
    void read_escapes(word& into);
    void read_expansion(word& into, bool in_quotes);
    void read_parameter(bool in_quotes);
    void read_backquoted(bool in_quotes);

    bool take(std::string_view start);
    char take_byte();
    /// Takes one byte, and those after it up to any of `stops`.
    std::string_view take_run(std::string_view stops);
    bool at_any_of(std::string_view bytes) const;
    void obscure() { script_.is_plain = script_.is_simple_command = false; }
    void give_up();
    /// Adds to the script's cost. Past the limit, gives up and returns false.
    bool spend(std::size_t cost);

    std::string_view rest_;
    script& script_;
    std::size_t depth_;
    std::vector<here_document> pending_;
};

}  // namespace whilst::shell_syntax
