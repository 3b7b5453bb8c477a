#pragma once

#include "store/base/strings.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>
#include <fmt/format.h>

#include <string>

namespace whilst::tools::files {

inline std::string withheld_note(std::size_t files) {
    if (files == 0) return {};
    return fmt::format("[The permission rules keep {} out of this search. read_file can ask for one.]\n",
                       text::counted(files, "file"));
}

/// The lines that a search has found, kept within one result.
class listing {
public:
    explicit listing(std::size_t most_lines) : most_lines_(most_lines) {}

    /// `detail` follows the path, and is valid UTF-8 on one line.
    void add(std::string_view path, std::string_view detail = {}) {
        // A file's name must not pass for further results.
        const auto line =
            boost::replace_all_copy(text::printable(text::spelled_utf8(path)), "\n", "\\n").append(detail).append("\n");
        cut_ = cut_ || count_ == most_lines_ || out_.size() + line.size() > text::result_limit - room_for_notes;
        if (cut_) return;
        out_ += line;
        ++count_;
    }

    /// Parts two groups of lines.
    void add_gap() {
        if (!cut_ && count_ > 0) out_ += "--\n";
    }

    bool is_empty() const { return count_ == 0; }

    /// True once a line has been left out, after which there is no use in searching on.
    bool is_cut() const { return cut_; }

    std::string str(std::string_view if_none) const {
        if (cut_) return fmt::format("{}[Cut after {} results; there are more. Narrow the search.]\n", out_, count_);
        return count_ == 0 ? fmt::format("{}\n", if_none) : out_;
    }

private:
    static constexpr std::size_t room_for_notes = 600;

    std::size_t most_lines_;
    std::size_t count_ = 0;
    bool cut_ = false;
    std::string out_;
};

}  // namespace whilst::tools::files
