#include "runtime/model/pictures.hpp"
#include "tools/files/definitions.hpp"
#include "tools/files/line_reader.hpp"
#include "tools/files/near_miss.hpp"
#include "tools/files/versions.hpp"

#include <whilst/async.hpp>
#include <whilst/text.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace whilst::tools::files {
namespace {

/// Leaves room to say how to go on.
constexpr std::size_t page_size = text::result_limit - 200;
constexpr std::uint64_t beyond_any_file = text_span::end_of_file;

std::uint64_t count_argument(const json::object& arguments, std::string_view name, std::uint64_t absent) {
    const auto* value = arguments.if_contains(name);
    if (value == nullptr) return absent;
    return static_cast<std::uint64_t>(std::clamp(value->to_number<double>(), 1.0, double{beyond_any_file}));
}

/// The start of `bytes` that takes no more than `room` once it is made displayable.
std::string_view fitting_start(std::string_view bytes, std::size_t room) {
    bytes = text::head(bytes, room);
    for (std::size_t need = 0; (need = displayable(bytes).size()) > room;) {
        bytes = text::head(bytes, bytes.size() * room / need);
    }
    return bytes;
}

/// Picks what a call asks for from a file's lines.
class page {
public:
    explicit page(const json::object& arguments)
        : first_(count_argument(arguments, "offset", 1)),
          limit_(count_argument(arguments, "limit", beyond_any_file)),
          first_column_(count_argument(arguments, "column", 1)) {}

    /// False once the page is complete.
    bool add(line_piece piece) {
        if (line_ >= first_ && !show(piece.text)) {
            is_cut_ = true;
            return false;
        }
        if (line_ < first_) shown_.from = shown_.to += piece.text.size();
        if (piece.ends_line) ++line_;
        return true;
    }

    /// Whether only a part of the line that starts with `piece` may be shown.
    bool may_cut(line_piece piece) const {
        return line_ == first_ && (first_column_ > 1 || !piece.ends_line || displayable(piece.text).size() > page_size);
    }

    text_span shown() const { return {shown_.from, is_cut_ ? shown_.to : text_span::end_of_file}; }

    std::string finish() && {
        if (has_odd_bytes_) out_ += "\n[Bytes that are not UTF-8 are shown as \\xNN. Edit round them.]";
        if (!out_.empty()) return std::move(out_);
        if (line_ == 1) return "[The file is empty.]";
        return fmt::format("[Nothing there: the file's last line is {}.]", line_ - 1);
    }

private:
    bool show(std::string_view bytes) {
        if (line_ == first_) return show_first_line(bytes);
        const auto shown = displayable(bytes);
        if (line_ - first_ < limit_ && out_.size() + shown.size() <= page_size) {
            put(bytes);
            return true;
        }
        out_ += fmt::format("[Lines {}-{} shown. Continue with offset={}.]", first_, line_ - 1, line_);
        return false;
    }

    /// Only the first line is ever cut: a later one that does not fit starts the next page.
    bool show_first_line(std::string_view bytes) {
        const auto skipped = std::min<std::uint64_t>(bytes.size(), first_column_ - std::min(column_, first_column_));
        bytes.remove_prefix(skipped);
        const auto fitting = fitting_start(bytes, page_size - out_.size());
        shown_.from += skipped;
        shown_.to += skipped;
        put(fitting);
        column_ += skipped + fitting.size();
        if (fitting.size() == bytes.size()) return true;
        out_ += fmt::format("\n[Line {0} goes on. Continue with offset={0} column={1}.]", line_, column_);
        return false;
    }

    void put(std::string_view bytes) {
        out_ += displayable(bytes);
        shown_.to += bytes.size();
        has_odd_bytes_ = has_odd_bytes_ || !text::is_utf8(bytes);
    }

    std::uint64_t first_;
    std::uint64_t limit_;
    std::uint64_t first_column_;
    std::uint64_t line_ = 1;
    std::uint64_t column_ = 1;
    std::string out_;
    text_span shown_;
    bool is_cut_ = false;
    bool has_odd_bytes_ = false;
};

std::string whole_line(line_piece piece, line_reader& lines) {
    std::string line;
    if (lines.join_rest(piece, line).ends_line) return displayable(line);
    throw error(errc::invalid_arguments, "this line is over 1 MiB, which is too long for the hooks to check");
}

awaitable<tool_result> run_read_file(tool_context& context, const json::object& arguments) {
    const input_file file(locate_existing(context, string_argument(arguments, "path")));
    const bool is_log = file.where().is_log;
    // Taken first, so that a change made during the read counts as unseen.
    std::string version;
    if (!is_log) version = co_await version_of(file);
    if (!is_log && !picture_type_of(file.read(0, 12)).empty()) {
        tool_result shown{fmt::format("[the picture {}]", file.where().name())};
        shown.pictures.push_back(store_picture(context.storage(), file.read(0, largest_picture + 1)));
        co_return shown;
    }
    line_reader lines(file, context.secrets());
    if (!is_log && is_mostly_binary(lines.sample())) {
        throw error(errc::invalid_arguments,
                    fmt::format("{} is a binary file of {} bytes, not text", file.where().name(), file.size()));
    }
    page wanted(arguments);
    pacer pace;
    bool is_as_stored = !is_log;
    std::string filtered;
    while (auto piece = lines.next()) {
        if (context.is_filtered() && wanted.may_cut(*piece)) {
            const std::string line = whole_line(*piece, lines);
            filtered = co_await context.filter_line(line, file.where().name());
            is_as_stored = is_as_stored && filtered == line;
            piece = line_piece{filtered};
        }
        if (!wanted.add(*piece)) break;
        if (pace.due()) co_await pace.rest();
    }
    tool_result result;
    if (is_as_stored) {
        result.on_unaltered = std::bind_front(note_seen, std::ref(context), file.where(), version, wanted.shown());
    }
    result.content = std::move(wanted).finish();
    co_return result;
}

}  // namespace

tool read_file_tool() {
    return {.spec = {read_file_name,
                     "Read a text file: `limit` lines from line `offset`. A cut result says how to go on. It also "
                     "shows a picture.",
                     object_schema(R"({"path":{"type":"string"},"offset":{"type":"integer","minimum":1},
                                       "limit":{"type":"integer","minimum":1},"column":{"type":"integer","minimum":1}})",
                                   {"path"})},
            .effect = effect::reads,
            .run = run_read_file,
            .subject = path_to_read,
            .reveals_content = true,
            .guards_others = true,
            .display = tool_display::read,
            .overlap = overlap::reads};
}

}  // namespace whilst::tools::files
