#include "tools/files/replace_text.hpp"

#include "tools/files/input_file.hpp"
#include "tools/files/line_endings.hpp"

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

/// One pass over a file, a chunk or a match at a time.
class replacer {
public:
    replacer(std::string_view content, const text_edit& edit)
        : unconverted_(content.find('\r') == not_found ? "" : content),
          body_(content),
          old_text_(with_lf(edit.old_text)),
          // It keeps its lone CRs, which the model must have meant.
          new_text_(boost::replace_all_copy(std::string(edit.new_text), "\r\n", "\n")),
          may_repeat_(edit.replace_all),
          file_(content) {
        // A line that was copied from a CRLF file may bring half of its ending along.
        if (edit.old_text.ends_with('\r') && edit.old_text.size() > 1 && content.find("\r\n") != not_found) {
            old_text_.pop_back();
            if (new_text_.ends_with('\r')) new_text_.pop_back();
        }
        if (old_text_.empty()) throw error(errc::invalid_arguments, "old_text is empty; write_file makes a whole file");
        converted_.reserve(unconverted_.size());
        shared_start_ = static_cast<std::size_t>(std::ranges::mismatch(old_text_, new_text_).in1 - old_text_.begin());
        const auto removed = std::string_view(old_text_).substr(shared_start_);
        const auto added = std::string_view(new_text_).substr(shared_start_);
        shared_end_ = static_cast<std::size_t>(
            std::mismatch(removed.rbegin(), removed.rend(), added.rbegin(), added.rend()).first - removed.rbegin());
    }

    /// False once there is no more to do.
    bool advance() {
        if (unconverted_.empty()) {
            search();
        } else {
            convert();
        }
        return searched_ < body_.size();
    }

    edited_text finish() && {
        if (replacements_ == 0) {
            throw error(errc::text_not_found,
                        old_text_.find("[masked]") == not_found
                            ? "old_text is not in the file; it must match exactly, spaces included"
                            : "old_text is not in the file; [masked] hides a secret, so edit round it");
        }
        if (old_text_ == with_lf(new_text_)) {
            throw error(errc::invalid_arguments, "old_text and new_text are the same, but for any line endings");
        }
        return {std::move(file_).finish(), replacements_};
    }

private:
    void convert() {
        const bool would_part_crlf = unconverted_.substr(std::min(unconverted_.size(), chunk_size - 1), 2) == "\r\n";
        const auto chunk = unconverted_.substr(0, chunk_size + (would_part_crlf ? 1 : 0));
        unconverted_.remove_prefix(chunk.size());
        body_ = converted_.append(with_lf(chunk));
    }

    void search() {
        const std::size_t starts_before = std::min(body_.size(), searched_ + std::max(chunk_size, old_text_.size()));
        const std::size_t at = find_text(body_.substr(0, starts_before + old_text_.size() - 1), old_text_, searched_);
        if (at == not_found) {
            searched_ = starts_before;
            return keep_until(searched_);
        }
        if (replacements_ > 0 && !may_repeat_) refuse_repeat(at);
        keep_until(at + shared_start_);
        const std::size_t shared = shared_start_ + shared_end_;
        file_.replace(old_text_.size() - shared,
                      std::string_view(new_text_).substr(shared_start_, new_text_.size() - shared));
        spliced_ += old_text_.size() - shared;
        ++replacements_;
        last_match_ = at;
        // A match that overlaps the only one wanted makes it ambiguous too.
        searched_ = at + (may_repeat_ ? old_text_.size() : 1);
    }

    void keep_until(std::size_t position) {
        if (position > spliced_) file_.keep(position - std::exchange(spliced_, position));
    }

    [[noreturn]] void refuse_repeat(std::size_t second) const {
        const auto line_of = [this](std::size_t at) { return std::ranges::count(body_.substr(0, at), '\n') + 1; };
        throw error(
            errc::text_not_unique,
            fmt::format("old_text occurs more than once, first on lines {} and {}; add context or set replace_all",
                        line_of(last_match_), line_of(second)));
    }

    std::string_view unconverted_;
    std::string converted_;
    std::string_view body_;  ///< The file with LFs alone, which the places below count in.
    std::string old_text_;
    std::string new_text_;
    bool may_repeat_;
    splicer file_;
    /// What the two texts share at each end is context, whose bytes stay as they are.
    std::size_t shared_start_ = 0;
    std::size_t shared_end_ = 0;
    std::size_t searched_ = 0;
    std::size_t spliced_ = 0;
    std::size_t last_match_ = 0;
    std::size_t replacements_ = 0;
};

}  // namespace

edited_text replace_text(std::string_view content, const text_edit& edit) {
    replacer pass(content, edit);
    while (pass.advance()) {
    }
    return std::move(pass).finish();
}

awaitable<edited_text> replace_text_paced(std::string_view content, text_edit edit) {
    pacer pace;
    for (replacer pass(content, edit);;) {
        if (!pass.advance()) co_return std::move(pass).finish();
        if (pace.due()) co_await pace.rest();
    }
}

}  // namespace whilst::tools::files
