#include "apps/cli/terminal/columns.hpp"

#include <whilst/text.hpp>

#include <utf8proc.h>

namespace whilst::cli {
namespace {

// Longer runs of marks are split, so that no text takes long to measure.
constexpr std::size_t longest_character = 128;

utf8proc_int32_t take_code_point(std::string_view& text) {
    utf8proc_int32_t point = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &point);
    text.remove_prefix(size > 0 ? static_cast<std::size_t>(size) : 1);
    return size > 0 ? point : 0xFFFD;
}

class row_filler {
public:
    row_filler(std::size_t width, breaking where) : width_(std::max<std::size_t>(width, 2)), where_(where) {}

    void add(tone colour, std::string_view character) {
        constexpr std::size_t tab_stop = 4;
        if (character != "\n" && character != "\t" && character != " ") {
            word_.push_back({colour, std::string(character)});
            word_columns_ += columns_of(character);
            if (where_ == breaking::anywhere || word_columns_ > width_) place_word();
            return;
        }
        place_word();
        if (character == "\n") return start_row();
        if (column_ >= width_ && where_ == breaking::at_words) return;
        if (column_ >= width_) start_row();
        const std::size_t count = character == " " ? 1 : std::min(tab_stop - column_ % tab_stop, width_ - column_);
        append(rows_.back(), colour, std::string(count, ' '));
        column_ += count;
    }

    std::vector<styled_text> finish() {
        place_word();
        return std::move(rows_);
    }

private:
    void start_row() {
        rows_.emplace_back();
        column_ = 0;
    }

    void place_word() {
        if (!word_.empty() && word_columns_ <= width_ && column_ + word_columns_ > width_) start_row();
        for (const auto& [colour, character] : word_) {
            const std::size_t needs = columns_of(character);
            if (column_ > 0 && column_ + needs > width_) start_row();
            append(rows_.back(), colour, character);
            column_ += needs;
        }
        word_.clear();
        word_columns_ = 0;
    }

    std::size_t width_;
    breaking where_;
    std::vector<styled_text> rows_{1};
    std::size_t column_ = 0;
    styled_text word_;  ///< One piece for each character.
    std::size_t word_columns_ = 0;
};

}  // namespace

std::size_t first_character(std::string_view text) {
    if (text.empty()) return 0;
    std::string_view rest = text;
    utf8proc_int32_t state = 0;
    for (utf8proc_int32_t last = take_code_point(rest);;) {
        const std::size_t size = text.size() - rest.size();
        if (rest.empty() || size >= longest_character) return size;
        const utf8proc_int32_t next = take_code_point(rest);
        if (utf8proc_grapheme_break_stateful(std::exchange(last, next), next, &state)) return size;
    }
}

std::size_t last_character(std::string_view text) {
    std::size_t size = 0;
    for (text = text::tail(text, 8 * longest_character); !text.empty(); text.remove_prefix(size))
        size = first_character(text);
    return size;
}

// Terminals differ on joined emoji. The sum of the parts is never too little.
std::size_t columns_of(std::string_view text) {
    std::size_t columns = 0;
    while (!text.empty()) columns += static_cast<std::size_t>(utf8proc_charwidth(take_code_point(text)));
    return columns;
}

std::size_t columns_of(const styled_text& text) {
    std::size_t columns = 0;
    for (const styled_piece& piece : text) columns += columns_of(piece.text);
    return columns;
}

std::vector<styled_text> wrap(const styled_text& text, std::size_t width, breaking where) {
    row_filler filler(width, where);
    for (const styled_piece& piece : text) {
        const std::string shown = text::printable(piece.text);
        for (std::string_view rest = shown; !rest.empty();) {
            const std::size_t size = first_character(rest);
            filler.add(piece.colour, rest.substr(0, size));
            rest.remove_prefix(size);
        }
    }
    return filler.finish();
}

std::vector<styled_text> wrap_beside(const styled_piece& label, const styled_text& text, std::size_t width) {
    const std::size_t margin = columns_of(label.text);
    auto rows = wrap(text, width - margin, breaking::at_words);
    for (styled_text& row : rows)
        row.insert(row.begin(), &row == &rows.front() ? label : styled_piece{label.colour, std::string(margin, ' ')});
    return rows;
}

styled_text cut(const styled_text& text, std::size_t width) {
    const auto rows = wrap(text, width, breaking::anywhere);
    if (rows.size() == 1) return rows.front();
    styled_text row = wrap(rows.front(), width - 1, breaking::anywhere).front();
    append(row, tone::quiet, "…");
    return row;
}

}  // namespace whilst::cli
