#pragma once

#include "store/base/encoding.hpp"
#include "tools/files/input_file.hpp"
#include "tools/files/line_endings.hpp"

#include <optional>
#include <span>
#include <string>

namespace whilst::tools::files {

/// A line with its ending or, of a line longer than `chunk_size`, a part that splits no character.
struct line_piece {
    std::string_view text;
    bool ends_line = true;
};

/// Reads a file's lines in bounded memory, without its byte order mark. UTF-16 comes as UTF-8.
///
/// Secrets are masked before anything is cut or searched, so that no page, clip or pattern can give away part of one.
class line_reader {
public:
    line_reader(const input_file& file, std::span<const std::string> secrets);

    /// The start of the file, until `next` is called.
    std::string_view sample() const { return std::string_view(buffer_).substr(0, 8000); }

    /// Valid until the next call. Nothing at the end of the file.
    std::optional<line_piece> next();
    /// Appends `piece` and the rest of its line to `line`, and gives that. It stops once `line` is over 1 MiB.
    line_piece join_rest(line_piece piece, std::string& line);

    /// Between lines: the whole lines that come next, as many as are at hand and fit in `limit` bytes. It may be none.
    std::string_view peek_lines(std::size_t limit) const;
    /// Passes over a start of what `peek_lines` gave.
    void skip(std::string_view lines) { taken_ += lines.size(); }
    bool is_finished() const { return at_end_ && taken_ == buffer_.size(); }

private:
    void refill();

    const input_file& file_;
    std::span<const std::string> secrets_;
    /// How much of the buffer's end must wait for the next chunk, as it may be the start of a secret.
    std::size_t held_back_ = 1;
    std::string buffer_;
    std::size_t taken_ = 0;
    text::encoding encoding_ = text::encoding::unmarked;
    std::uint64_t offset_ = 0;
    bool at_end_ = false;
};

/// Valid UTF-8, with other bytes spelled out and a visible sign for each NUL.
std::string displayable(std::string_view bytes);

/// True if `sample` has a NUL and over a tenth of it is not text. A log with a few stray bytes is not.
bool is_mostly_binary(std::string_view sample);

}  // namespace whilst::tools::files
