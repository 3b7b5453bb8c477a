#include "files/replace_text.hpp"

#include "files/input_file.hpp"
#include "files/line_endings.hpp"

#include <whilst/error.hpp>

#include <boost/algorithm/string/replace.hpp>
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

/// Builds the edited file from the original bytes. Its counts take a CRLF for one byte.
class splicer {
public:
    explicit splicer(std::string_view content) : rest_(content), unended_(content.size() - (content.rfind('\n') + 1)) {
        last_ending_ = content.substr(0, content.size() - unended_).ends_with("\r\n") ? "\r\n" : "\n";
        if (unended_ == content.size() && content.find('\r') != not_found) last_ending_ = "\r";
        out_.reserve(content.size() + chunk_size);
    }

    void keep(std::size_t count) { out_.append(take(count)); }

    void replace(std::size_t count, std::string_view text) {
        auto old_lines = take(count);
        for (std::size_t at = 0; (at = text.find_first_of("\r\n")) != not_found; text.remove_prefix(at + 1)) {
            const std::string_view usual = next_ending(old_lines);
            out_.append(text.substr(0, at)).append(text[at] == '\r' ? "\r" : usual);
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
        if (const auto ending = ending_of(take_line(old_lines)); !ending.empty()) return ending;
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
    const std::string converted = content.find('\r') == not_found ? "" : with_lf(content);
    const std::string_view body = converted.empty() ? content : converted;
    std::string old_text = with_lf(edit.old_text);
    // It keeps its lone CRs, which the model must have meant.
    std::string new_text = boost::replace_all_copy(std::string(edit.new_text), "\r\n", "\n");
    // A line that was copied from a CRLF file may bring half of its ending along.
    if (edit.old_text.ends_with('\r') && edit.old_text.size() > 1 && content.find("\r\n") != not_found) {
        old_text.pop_back();
        if (new_text.ends_with('\r')) new_text.pop_back();
    }
    if (old_text.empty()) throw error(errc::invalid_arguments, "old_text is empty; write_file makes a whole file");
    require_match(body, old_text, edit.replace_all);
    if (old_text == with_lf(new_text)) {
        throw error(errc::invalid_arguments, "old_text and new_text are the same, but for any line endings");
    }

    // What the two texts share at each end is context, whose bytes stay as they are.
    const auto start = static_cast<std::size_t>(std::ranges::mismatch(old_text, new_text).in1 - old_text.begin());
    std::string_view removed = std::string_view(old_text).substr(start);
    std::string_view added = std::string_view(new_text).substr(start);
    while (!removed.empty() && added.ends_with(removed.back())) {
        removed.remove_suffix(1);
        added.remove_suffix(1);
    }

    splicer file(content);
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
