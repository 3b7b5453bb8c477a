#include "apps/cli/terminal/markdown.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>

#include <md4c.h>

namespace whilst::cli {
namespace {

using table_cells = std::vector<std::vector<styled_text>>;

styled_text joined(styled_text first, const styled_text& second) {
    for (const styled_piece& piece : second) append(first, piece.colour, piece.text);
    return first;
}

/// The widest columns give way until all fit. Empty if they cannot.
std::vector<std::size_t> column_widths(const table_cells& table, std::size_t width) {
    constexpr std::size_t narrowest = 6;
    std::vector<std::size_t> widths(table.front().size(), 2);
    for (const auto& row : table) {
        for (std::size_t i = 0; i < std::min(row.size(), widths.size()); ++i)
            widths[i] = std::min(std::max(widths[i], columns_of(row[i])), width);
    }
    for (auto total = std::accumulate(widths.begin(), widths.end(), 3 * widths.size() - 3); total > width; --total) {
        if (--*std::ranges::max_element(widths) < narrowest) return {};
    }
    return widths;
}

void add_table_row(const std::vector<styled_text>& cells, const std::vector<std::size_t>& widths,
                   std::vector<styled_text>& rows) {
    std::vector<std::vector<styled_text>> wrapped(widths.size());
    std::size_t height = 1;
    for (std::size_t i = 0; i < std::min(cells.size(), widths.size()); ++i) {
        wrapped[i] = wrap(cells[i], widths[i], breaking::at_words);
        height = std::max(height, wrapped[i].size());
    }
    for (std::size_t line = 0; line < height; ++line) {
        styled_text row;
        for (std::size_t i = 0; i < widths.size(); ++i) {
            wrapped[i].resize(height);
            row = joined(std::move(row), wrapped[i][line]);
            const std::size_t spare = widths[i] - std::min(widths[i], columns_of(wrapped[i][line]));
            if (i + 1 < widths.size()) append(row, tone::quiet, std::string(spare, ' ') + " │ ");
        }
        rows.push_back(std::move(row));
    }
}

std::vector<styled_text> table_rows(const table_cells& table, std::size_t width) {
    const auto widths = column_widths(table, width);
    std::vector<styled_text> rows;
    for (const auto& cells : table) {
        const bool is_heading = &cells == &table.front();
        if (!widths.empty()) add_table_row(cells, widths, rows);
        // Too many columns for the screen: each cell gets a line, after its heading.
        for (std::size_t i = 0;
             widths.empty() && (!is_heading || table.size() == 1) && i < std::min(cells.size(), table.front().size());
             ++i) {
            const auto line =
                joined(joined(table.front()[i], {{tone::quiet, ": "}}), is_heading ? styled_text() : cells[i]);
            std::ranges::move(wrap(line, width, breaking::at_words), std::back_inserter(rows));
        }
        if (widths.empty() == is_heading) continue;
        const std::size_t length = std::accumulate(widths.begin(), widths.end(), 3 * widths.size());
        rows.push_back({{tone::quiet, fmt::format("{:─<{}}", "", widths.empty() ? 3 : length - 3)}});
    }
    return rows;
}

class markdown_renderer {
public:
    explicit markdown_renderer(std::size_t width) : width_(width) {}

    void enter(MD_BLOCKTYPE type, const void* detail) {
        if (type != MD_BLOCK_TD && type != MD_BLOCK_TH) flush();
        switch (type) {
            case MD_BLOCK_UL: return numbers_.push_back(-1);
            case MD_BLOCK_OL: return numbers_.push_back(static_cast<const MD_BLOCK_OL_DETAIL*>(detail)->start);
            case MD_BLOCK_LI: return begin_item(*static_cast<const MD_BLOCK_LI_DETAIL*>(detail));
            case MD_BLOCK_QUOTE: return margins_.push_back({"│ ", "│ "});
            case MD_BLOCK_HR:
                return append(line_, tone::quiet, fmt::format("{:─<{}}", "", std::min<std::size_t>(room(), 40)));
            case MD_BLOCK_CODE: return tones_.push_back(tone::busy);
            case MD_BLOCK_H:
            case MD_BLOCK_TH: return tones_.push_back(tone::strong);
            case MD_BLOCK_TR: return table_.push_back({});
            default: return;
        }
    }

    void leave(MD_BLOCKTYPE type) {
        if (type == MD_BLOCK_TD || type == MD_BLOCK_TH) table_.back().push_back(std::exchange(line_, {}));
        if (type == MD_BLOCK_CODE && !line_.empty() && line_.back().text.ends_with('\n')) line_.back().text.pop_back();
        flush();
        if (type == MD_BLOCK_UL || type == MD_BLOCK_OL) numbers_.pop_back();
        if (type == MD_BLOCK_LI && margins_.back().first != margins_.back().later) add_rows({{}});
        if (type == MD_BLOCK_LI || type == MD_BLOCK_QUOTE) margins_.pop_back();
        if (type == MD_BLOCK_CODE || type == MD_BLOCK_H || type == MD_BLOCK_TH) tones_.pop_back();
        if (type == MD_BLOCK_TABLE) add_rows(table_rows(std::exchange(table_, {}), room()));
    }

    void enter(MD_SPANTYPE type) {
        static const std::map<MD_SPANTYPE, tone> tones{
            {MD_SPAN_EM, tone::slanted}, {MD_SPAN_STRONG, tone::strong}, {MD_SPAN_CODE, tone::busy}};
        const auto own = tones.find(type);
        tones_.push_back(own != tones.end() ? own->second : tones_.back());
        if (type == MD_SPAN_U) add_text("_");
    }

    void leave(MD_SPANTYPE type, const void* detail) {
        if (type == MD_SPAN_U) add_text("_");
        tones_.pop_back();
        if (type != MD_SPAN_A && type != MD_SPAN_IMG) return;
        const MD_ATTRIBUTE& target = type == MD_SPAN_A ? static_cast<const MD_SPAN_A_DETAIL*>(detail)->href
                                                       : static_cast<const MD_SPAN_IMG_DETAIL*>(detail)->src;
        const std::string_view address(target.text, target.size);
        if (line_.empty() || !line_.back().text.ends_with(address))
            append(line_, tone::quiet, fmt::format(" ({})", address));
    }

    void add_text(MD_TEXTTYPE type, std::string_view piece) {
        static const std::map<std::string_view, std::string_view> entities{
            {"&amp;", "&"}, {"&lt;", "<"}, {"&gt;", ">"}, {"&quot;", "\""}, {"&nbsp;", " "}};
        const auto known = type == MD_TEXT_ENTITY ? entities.find(piece) : entities.end();
        const bool is_in_cell = !table_.empty();
        if (is_in_cell && type == MD_TEXT_CODE)
            return add_text(boost::replace_all_copy(std::string(piece), "\\|", "|"));
        if (is_in_cell && known == entities.end())
            return add_text(boost::replace_all_copy(std::string(piece), "<br>", "\n"));
        add_text(known != entities.end() ? known->second : piece);
    }

    std::vector<styled_text> rows;

private:
    struct margin {
        std::string first;
        std::string later;
    };

    void add_text(std::string_view piece) { append(line_, tones_.back(), piece); }

    void begin_item(const MD_BLOCK_LI_DETAIL& item) {
        std::string mark = numbers_.back() < 0 ? "• " : fmt::format("{}. ", numbers_.back()++);
        if (item.is_task != 0) mark += item.task_mark == ' ' ? "[ ] " : "[x] ";
        margins_.push_back({mark, std::string(columns_of(mark), ' ')});
    }

    /// Deep nesting takes at most half of the width.
    std::string take_margin() {
        std::string all;
        for (margin& one : margins_) {
            const std::string next = std::exchange(one.first, one.later);
            if (columns_of(all) + columns_of(next) <= width_ / 2) all += next;
        }
        return all;
    }

    std::size_t room() const {
        std::size_t taken = 0;
        for (const margin& one : margins_) taken += one.later == "│ " ? 2 : one.later.size();
        return width_ - std::min(taken, width_ / 2);
    }

    void add_rows(const std::vector<styled_text>& more) {
        for (const styled_text& row : more) rows.push_back(joined({{tone::quiet, take_margin()}}, row));
    }

    void flush() {
        if (!line_.empty()) add_rows(wrap(std::exchange(line_, {}), room(), breaking::at_words));
    }

    std::size_t width_;
    styled_text line_;
    std::vector<tone> tones_{tone::plain};
    std::vector<margin> margins_;
    std::vector<std::int64_t> numbers_;  ///< The next of each open list, or -1 for bullets.
    table_cells table_;
};

markdown_renderer& renderer_at(void* address) {
    return *static_cast<markdown_renderer*>(address);
}

}  // namespace

std::vector<styled_text> render_markdown(std::string_view source, std::size_t width) {
    MD_PARSER parser{};
    parser.flags = MD_FLAG_TABLES | MD_FLAG_TASKLISTS | MD_FLAG_UNDERLINE | MD_FLAG_NOHTMLBLOCKS | MD_FLAG_NOHTMLSPANS |
                   MD_FLAG_NOINDENTEDCODEBLOCKS;
    parser.enter_block = [](MD_BLOCKTYPE type, void* detail, void* to) {
        return renderer_at(to).enter(type, detail), 0;
    };
    parser.leave_block = [](MD_BLOCKTYPE type, void* /*detail*/, void* to) { return renderer_at(to).leave(type), 0; };
    parser.enter_span = [](MD_SPANTYPE type, void* /*detail*/, void* to) { return renderer_at(to).enter(type), 0; };
    parser.leave_span = [](MD_SPANTYPE type, void* detail, void* to) { return renderer_at(to).leave(type, detail), 0; };
    parser.text = [](MD_TEXTTYPE type, const char* text, MD_SIZE size, void* to) {
        return renderer_at(to).add_text(type, {text, size}), 0;
    };
    markdown_renderer renderer(width);
    md_parse(source.data(), static_cast<MD_SIZE>(source.size()), &parser, &renderer);
    return std::move(renderer.rows);
}

}  // namespace whilst::cli
