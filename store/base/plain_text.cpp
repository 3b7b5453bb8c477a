#include "store/base/escape_sequence.hpp"

#include <whilst/text.hpp>

#include <vector>

namespace whilst::text {
namespace {

/// Output as lines. Those that were to be drawn over are kept like any other, unless there are many in a row.
class line_collector {
public:
    explicit line_collector(std::string_view file) : file_(file) {}

    void put(std::string_view text) { line_ += text; }

    void carriage_return() {
        if (line_.empty()) return;
        if (redrawn_.size() > longest_whole_run) {
            redrawn_.erase(redrawn_.begin() + kept_at_each_end);
            ++left_out_;
        }
        redrawn_.push_back(std::move(line_));
        line_.clear();
    }

    void line_feed() {
        // The carriage return of a CRLF has ended the line already.
        if (line_.empty() && !redrawn_.empty()) {
            line_ = std::move(redrawn_.back());
            redrawn_.pop_back();
        }
        flush();
        out_ += '\n';
    }

    /// Takes back a character that is struck over to make it bold or underlined, as `man` does.
    bool strike_over(std::string_view next) {
        if (next.empty() || next.front() <= ' ' || (!line_.ends_with('_') && !line_.ends_with(next.front()))) {
            return false;
        }
        line_.pop_back();
        return true;
    }

    std::string finish() && {
        flush();
        return std::move(out_);
    }

private:
    static constexpr std::size_t longest_whole_run = 10;
    static constexpr std::ptrdiff_t kept_at_each_end = 3;

    void flush() {
        if (redrawn_.size() + left_out_ > longest_whole_run) {
            const auto from = redrawn_.begin() + kept_at_each_end;
            const auto to = redrawn_.end() - kept_at_each_end;
            *from = marker(left_out_ + static_cast<std::size_t>(to - from));
            redrawn_.erase(from + 1, to);
        }
        for (const std::string& line : redrawn_) out_.append(line).append("\n");
        out_ += line_;
        redrawn_.clear();
        line_.clear();
        left_out_ = 0;
    }

    std::string marker(std::size_t count) const {
        return "[... " + std::to_string(count) + " more lines that end in a carriage return; " +
               (file_.empty() ? R"(pipe the output through tr '\r' '\n' to see them)" : "see " + std::string(file_)) +
               " ...]";
    }

    std::string_view file_;
    std::string out_;
    std::string line_;
    std::vector<std::string> redrawn_;
    std::size_t left_out_ = 0;
};

bool is_control(char byte) {
    return (static_cast<unsigned char>(byte) < ' ' && byte != '\t') || byte == '\x7f';
}

/// Acts on the control character at the start of `rest`, and gives how many bytes that took.
std::size_t take_control(std::string_view rest, line_collector& lines) {
    const char control = rest.front();
    const escape_sequence sequence = control == escape ? read_escape(rest.substr(1)) : escape_sequence{};
    if (sequence.length > 0) {
        // What is printed after a move of the cursor must not join what came before.
        if (sequence.command == 'C') lines.put(" ");
        if (std::string_view("ABDEFGHdfu").find(sequence.command) != std::string_view::npos) lines.carriage_return();
    } else if (control == '\n') {
        lines.line_feed();
    } else if (control == '\r') {
        lines.carriage_return();
    } else if (control == '\0') {
        lines.put("\u2400");
    } else if (control != '\b' || !lines.strike_over(rest.substr(1))) {
        lines.put(printable(rest.substr(0, 1)));
    }
    return 1 + sequence.length;
}

}  // namespace

std::string plain(std::string_view bytes, output_source source) {
    std::string valid = spelled_utf8(bytes);
    if (std::ranges::none_of(valid, [](char byte) { return byte != '\n' && is_control(byte); })) return valid;
    if (source.has_terminal) return drawn(valid);
    line_collector lines(source.file);
    for (std::string_view rest = valid; !rest.empty();) {
        const auto text_size = static_cast<std::size_t>(std::ranges::find_if(rest, is_control) - rest.begin());
        lines.put(rest.substr(0, text_size));
        rest.remove_prefix(text_size);
        if (!rest.empty()) rest.remove_prefix(take_control(rest, lines));
    }
    return std::move(lines).finish();
}

}  // namespace whilst::text
