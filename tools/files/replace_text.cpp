#include "files/replace_text.hpp"

#include "files/input_file.hpp"

#include <whilst/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace whilst::tools::files {
namespace {

constexpr std::size_t not_found = std::string_view::npos;

/// Linear in time, which `string_view::find` is not.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from) {
    const auto* found =
        static_cast<const char*>(::memmem(text.data() + from, text.size() - from, part.data(), part.size()));
    return found == nullptr ? not_found : static_cast<std::size_t>(found - text.data());
}

std::string with_lf(std::string_view text) {
    std::string out;
    out.reserve(text.size());
    for (std::size_t at = 0; (at = text.find("\r\n")) != not_found; text.remove_prefix(at + 1)) {
        out.append(text.substr(0, at));
    }
    out.append(text);
    return out;
}

std::string_view without_mark(std::string_view text) {
    return text.starts_with(byte_order_mark) ? text.substr(byte_order_mark.size()) : text;
}

/// Builds the edited file from the original bytes. Its counts take a CRLF for one byte.
class splicer {
public:
    explicit splicer(std::string_view content) : rest_(content), unended_(content.size() - (content.rfind('\n') + 1)) {
        last_ending_ = content.substr(0, content.size() - unended_).ends_with("\r\n") ? "\r\n" : "\n";
        out_.reserve(content.size());
    }

    void keep(std::size_t count) { out_.append(take(count)); }

    void replace(std::size_t count, std::string_view text) {
        auto old_lines = take(count);
        for (std::size_t at = 0; (at = text.find('\n')) != not_found; text.remove_prefix(at + 1)) {
            out_.append(text.substr(0, at)).append(next_ending(old_lines));
        }
        out_.append(text);
        if (out_.size() > whole_file_limit)
            throw error(errc::invalid_arguments, "the edited file would be over 16 MiB");
    }

    std::string finish() && { return std::move(out_.append(rest_)); }

private:
    std::string_view take(std::size_t count) {
        for (std::size_t at = 0; (at = rest_.substr(0, count + 1).find("\r\n", at)) != not_found; at += 2) ++count;
        const auto taken = rest_.substr(0, count);
        rest_.remove_prefix(count);
        return taken;
    }

    /// The endings of the replaced lines in turn, and then that of the line which the change ends in.
    std::string_view next_ending(std::string_view& old_lines) {
        if (const auto at = old_lines.find('\n'); at != not_found) {
            const auto line = old_lines.substr(0, at + 1);
            old_lines.remove_prefix(line.size());
            return line.ends_with("\r\n") ? "\r\n" : "\n";
        }
        if (rest_.size() <= unended_) return last_ending_;
        // Remembered, or many changes in one long line would each search it.
        if (line_end_ == nullptr || line_end_ < rest_.data()) line_end_ = rest_.data() + rest_.find('\n');
        return line_end_ > rest_.data() && line_end_[-1] == '\r' ? "\r\n" : "\n";
    }

    std::string_view rest_;
    std::size_t unended_;  ///< The length of a last line that has no ending.
    std::string_view last_ending_;
    const char* line_end_ = nullptr;
    std::string out_;
};

void require_match(std::string_view body, std::string_view old_text, bool may_repeat) {
    const auto first = find_text(body, old_text, 0);
    if (first == not_found) {
        throw error(errc::text_not_found,
                    old_text.find("[masked]") == not_found
                        ? "old_text is not in the file; it must match exactly, spaces included"
                        : "old_text is not in the file; [masked] hides a secret, so edit round it");
    }
    const auto second = may_repeat ? not_found : find_text(body, old_text, first + 1);
    if (second == not_found) return;
    const auto line_of = [&](std::size_t at) { return std::ranges::count(body.substr(0, at), '\n') + 1; };
    throw error(errc::text_not_unique,
                fmt::format("old_text occurs more than once, first on lines {} and {}; add context or set replace_all",
                            line_of(first), line_of(second)));
}

}  // namespace

edited_text replace_text(std::string_view content, const text_edit& edit) {
    const std::string body = with_lf(without_mark(content));
    const std::size_t mark = content.size() - without_mark(content).size();
    std::string old_text = with_lf(mark > 0 ? without_mark(edit.old_text) : edit.old_text);
    std::string new_text = with_lf(mark > 0 ? without_mark(edit.new_text) : edit.new_text);
    // A line that was copied from a CRLF file may bring half of its ending along.
    if (old_text.ends_with('\r') && body.find('\r') == not_found) {
        old_text.pop_back();
        if (new_text.ends_with('\r')) new_text.pop_back();
    }
    if (old_text.empty()) throw error(errc::invalid_arguments, "old_text is empty; write_file makes a whole file");
    require_match(body, old_text, edit.replace_all);
    if (old_text == new_text) throw error(errc::invalid_arguments, "old_text and new_text are the same");

    // What the two texts share at each end is context, whose bytes stay as they are.
    const auto start = static_cast<std::size_t>(std::ranges::mismatch(old_text, new_text).in1 - old_text.begin());
    std::string_view removed = std::string_view(old_text).substr(start);
    std::string_view added = std::string_view(new_text).substr(start);
    while (!removed.empty() && added.ends_with(removed.back())) {
        removed.remove_suffix(1);
        added.remove_suffix(1);
    }

    splicer file(content);
    file.keep(mark);
    std::size_t replacements = 0;
    std::size_t done = 0;
    for (std::size_t at = 0; (at = find_text(body, old_text, at)) != not_found; at += old_text.size()) {
        file.keep(at + start - done);
        file.replace(removed.size(), added);
        done = at + start + removed.size();
        ++replacements;
    }
    return {std::move(file).finish(), replacements};
}

}  // namespace whilst::tools::files
