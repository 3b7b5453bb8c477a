#include "tools/files/line_reader.hpp"

#include <whilst/text.hpp>

#include <boost/algorithm/string/replace.hpp>

#include <algorithm>

namespace whilst::tools::files {

line_reader::line_reader(const input_file& file, std::span<const std::string> secrets)
    : file_(file), secrets_(secrets) {
    for (const auto& secret : secrets) held_back_ = std::max(held_back_, secret.size());
    refill();
}

std::optional<line_piece> line_reader::next() {
    for (;; refill()) {
        auto ready = std::string_view(buffer_).substr(taken_);
        if (!at_end_) ready.remove_suffix(std::min(held_back_, ready.size()));

        line_piece piece{ready};
        // What is held back tells whether a last CR is half of a CRLF.
        if (const auto end = end_of_line(std::string_view(buffer_).substr(taken_)); end <= ready.size()) {
            piece.text = ready.substr(0, end);
        } else if (!at_end_) {
            if (ready.size() <= chunk_size) continue;
            piece = {text::head(ready, chunk_size - 1), false};
        }
        if (piece.text.empty()) return std::nullopt;
        taken_ += piece.text.size();
        return piece;
    }
}

line_piece line_reader::join_rest(line_piece piece, std::string& line) {
    constexpr std::size_t longest_joined = std::size_t{1} << 20U;
    for (line += piece.text; !piece.ends_line && line.size() <= longest_joined; line += piece.text)
        piece = next().value_or(line_piece{});
    return {line, piece.ends_line};
}

std::string_view line_reader::peek_lines(std::size_t limit) const {
    const auto rest = std::string_view(buffer_).substr(taken_);
    if (at_end_ && rest.size() <= limit) return rest;
    const std::size_t ready = rest.size() - (at_end_ ? 0 : std::min(held_back_, rest.size()));
    return rest.substr(0, start_of_line(rest, std::min(ready, limit)));
}

void line_reader::refill() {
    std::string read = file_.read(offset_, chunk_size);
    at_end_ = read.size() < chunk_size;
    if (offset_ == 0) encoding_ = text::encoding_of(read);
    const std::size_t mark = offset_ == 0 ? text::mark_of(encoding_).size() : 0;
    const std::string_view more = at_end_ ? std::string_view(read) : text::decodable_start(read, encoding_);
    offset_ += more.size();
    if (encoding_ != text::encoding::unmarked) read = text::decode(more.substr(mark), encoding_, file_.where().name());
    buffer_.erase(0, std::exchange(taken_, 0));
    buffer_ = buffer_.empty() ? std::move(read) : std::move(buffer_) + read;
    buffer_ = text::mask(std::move(buffer_), secrets_);
}

std::string displayable(std::string_view bytes) {
    return boost::replace_all_copy(text::spelled_utf8(bytes), std::string_view("\0", 1), "\u2400");
}

bool is_mostly_binary(std::string_view sample) {
    if (sample.find('\0') == std::string_view::npos) return false;
    const auto is_odd = [](char byte) {
        return static_cast<unsigned char>(byte) < ' ' && (byte < '\a' || byte > '\r') && byte != '\x1b';
    };
    // An invalid byte grows by two when it is replaced.
    const std::size_t invalid = (text::valid_utf8(sample).size() - sample.size()) / 2;
    return (static_cast<std::size_t>(std::ranges::count_if(sample, is_odd)) + invalid) * 10 > sample.size();
}

}  // namespace whilst::tools::files
