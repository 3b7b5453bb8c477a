#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/markdown.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>

namespace whilst::cli {
namespace {

constexpr std::size_t longest_block = 16384;

std::size_t count_leading(std::string_view text, std::string_view marks) {
    return std::min(text.find_first_not_of(marks), text.size());
}

bool starts_list_item(std::string_view text) {
    const std::size_t digits = count_leading(text, "0123456789");
    const std::string_view mark = text.substr(digits, 2);
    return digits > 0 ? mark == ". " || mark == ") " : mark == "- " || mark == "* " || mark == "+ ";
}

std::string_view fence_at(std::string_view text) {
    const auto marks = text.substr(0, count_leading(text, text.starts_with('~') ? "~" : "`"));
    return marks.size() >= 3 && text.find('`', marks.size()) == std::string_view::npos ? marks : "";
}

}  // namespace

std::vector<styled_text> markdown_stream::feed(std::string_view piece, std::size_t width) {
    width_ = width;
    for (const char byte : piece) {
        if (byte == '\n') {
            take_line(std::exchange(line_, {}));
            continue;
        }
        line_ += byte;
        if (line_.size() <= longest_block) continue;
        const std::string start(text::head_lines(text::whole_characters(line_), longest_block));
        line_.erase(0, start.size());
        take_line(start);
    }
    return std::exchange(settled_, {});
}

std::vector<styled_text> markdown_stream::finish(std::size_t width) {
    width_ = width;
    if (!line_.empty()) take_line(line_);
    settle_block();
    return std::exchange(*this, {}).settled_;
}

std::vector<styled_text> markdown_stream::preview(std::size_t width) const {
    markdown_stream ended = *this;
    ended.line_ = text::whole_characters(line_);
    return ended.finish(width);
}

void markdown_stream::take_line(std::string_view line) {  // NOLINT(misc-no-recursion): one level deep.
    if (line.ends_with('\r')) line.remove_suffix(1);
    if (!fence_.empty()) return take_code(line);
    const std::size_t indent = count_leading(line, " \t");
    const std::string_view rest = line.substr(indent);
    const bool is_item = starts_list_item(rest);
    if (const std::size_t mark = rest.find(' ') + 1; is_item && !fence_at(rest.substr(mark)).empty()) {
        take_line(line.substr(0, indent + mark));
        return take_line(std::string(indent + mark, ' ').append(rest.substr(mark)));
    }
    if (rest.empty() || !fence_at(rest).empty() || (indent <= indent_ && is_item) ||
        (indent == 0 && rest.starts_with('#')) || block_.size() > longest_block) {
        settle_block();
    }
    fence_ = fence_at(rest);
    owes_blank_ = owes_blank_ || (rest.empty() && has_rows_);
    if (rest.empty()) return;
    if (block_.empty()) {
        is_in_list_ = is_item || (is_in_list_ && indent > 0);
        indent_ = indent;
    }
    if (!fence_.empty()) return;
    if (block_.empty() && indent >= 4 && !is_in_list_) return settle({{tone::busy, std::string(line)}});
    // Older versions of md4c know a table only by three dashes under each heading.
    const bool is_under_headings =
        rest.find('|') != std::string_view::npos && count_leading(rest, "|-: ") == rest.size();
    block_ += is_under_headings && block_.find("---") == std::string::npos && !block_.empty()
                  ? boost::replace_all_copy(std::string(rest), "-", "---")
                  : line.substr(std::min(indent, indent_));
    block_ += '\n';
}

void markdown_stream::take_code(std::string_view line) {
    const std::string_view bare = trimmed(line);
    if (bare.starts_with(fence_) && fence_at(bare) == bare) return fence_.clear();
    settle({{tone::busy, std::string(line)}});
}

void markdown_stream::settle_block() {
    if (block_.empty()) return;
    const std::string margin(std::min(indent_, width_ / 2), ' ');
    auto rows = render_markdown(block_, width_ - margin.size());
    // Such as the address that a link elsewhere refers to.
    if (rows.empty())
        rows = wrap({{tone::quiet, std::string(trimmed(block_))}}, width_ - margin.size(), breaking::at_words);
    block_.clear();
    for (styled_text& row : rows) {
        row.insert(row.begin(), {tone::plain, margin});
        settle(std::move(row));
    }
}

void markdown_stream::settle(styled_text row) {
    if (std::exchange(owes_blank_, false)) settled_.emplace_back();
    settled_.push_back(std::move(row));
    has_rows_ = true;
}

}  // namespace whilst::cli
