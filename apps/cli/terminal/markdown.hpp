#pragma once

#include "apps/cli/terminal/columns.hpp"

namespace whilst::cli {

/// Lays out whole blocks of Markdown in rows of at most `width` columns. HTML and underscores stay as they were typed,
/// since in talk about code they are seldom markup. A link is its text and then its address.
std::vector<styled_text> render_markdown(std::string_view source, std::size_t width);

/// Markdown that arrives in pieces. Each block is laid out once, when it is complete, so the work grows in proportion
/// to the text. Lines of code are not wrapped, so that they can be copied whole.
class markdown_stream {
public:
    /// These give the rows that can no longer change.
    std::vector<styled_text> feed(std::string_view piece, std::size_t width);
    std::vector<styled_text> finish(std::size_t width);

    /// The open block, as it would look if it ended now.
    std::vector<styled_text> preview(std::size_t width) const;

private:
    void take_line(std::string_view line);
    void take_code(std::string_view line);
    void settle_block();
    void settle(styled_text row);

    std::size_t width_ = 0;
    std::vector<styled_text> settled_;
    std::string line_;
    std::string block_;
    std::string fence_;  ///< The marks that opened the code, whilst it is open.
    std::size_t indent_ = 0;
    bool is_in_list_ = false;
    bool has_rows_ = false;
    bool owes_blank_ = false;
};

}  // namespace whilst::cli
