#include "store/base/strings.hpp"
#include "tools/files/definitions.hpp"
#include "tools/files/line_matcher.hpp"
#include "tools/files/line_reader.hpp"
#include "tools/files/listing.hpp"
#include "tools/files/near_miss.hpp"
#include "tools/files/walker.hpp"

#include <boost/algorithm/string/replace.hpp>
#include <re2/re2.h>

#include <deque>

namespace whilst::tools::files {
namespace {

constexpr std::size_t most_matches = 500;
/// How much of a line of over 1 MiB is searched again with its next piece.
constexpr std::size_t piece_overlap = 4096;
/// How much is searched between two looks at the clock. A hard pattern is slow, so this bounds a hold on the loop.
constexpr std::size_t search_step = std::size_t{16} << 10U;

class text_search {
public:
    text_search(tool_context& context, const json::object& arguments)
        : context_(context),
          matcher_(string_argument(arguments, "pattern")),
          files_only_(flag_argument(arguments, "files_only") == true) {
        const std::string pattern(string_argument(arguments, "pattern"));
        if (RE2::PartialMatch(pattern, R"(\\[rn]|[\r\n])")) {
            no_matches_ += " Lines are searched one at a time, without their endings.";
        }
        if (RE2::PartialMatch(pattern, R"(\\[|<>])")) {
            no_matches_ += R"( In RE2, "or" is a plain |, and a word's edge is \b.)";
        }
        if (RE2::PartialMatch(pattern, R"(\\[bBwW])") && RE2::PartialMatch(pattern, R"([^\PL[:ascii:]])")) {
            ascii_note_ =
                R"([\w and \b know only ASCII letters. For others use \pL, and (^|\PL) or (\PL|$) for an edge.])"
                "\n";
        }
        const auto* lines = arguments.if_contains("context");
        if (lines != nullptr && !files_only_) lines_round_ = lines->to_number<std::uint64_t>();
    }

    awaitable<std::string> in_file(const location& where) {
        const input_file file(where);
        if (!context_.may_read(where.relative)) {
            throw error(errc::permission_denied, "the rules keep " + where.name() + " out of searches; try read_file");
        }
        line_reader lines(file, context_.secrets());
        if (!where.is_log && is_mostly_binary(lines.sample())) {
            co_return where.name() + " is a binary file, and was not searched.\n";
        }
        co_await scan(where.relative, lines);
        co_return found_.str(no_matches_) + long_line_note_ + ascii_note_;
    }

    awaitable<std::string> in_folder(const location& where, const walker::filter& wanted) {
        walker files(context_, pace_, where, wanted);
        bool has_searched = false;
        while (!found_.is_cut()) {
            auto next = co_await files.next();
            if (!next) break;
            has_searched = true;
            try {
                const input_file file(std::move(next->target), input_file::listed_as_regular{});
                line_reader lines(file, context_.secrets());
                if (lines.sample().find('\0') == std::string_view::npos) co_await scan(next->path, lines);
            } catch (const error& cause) {
                files.skip(cause);
            }
        }
        co_return found_.str(no_matches_ + (has_searched ? " Binary files are skipped." : " No file was selected.") +
                             files.ignored()) +
            files.skipped() + long_line_note_ + ascii_note_;
    }

private:
    /// How far the search of one file has got.
    struct progress {
        std::string_view path;
        std::uint64_t line = 1;
        std::uint64_t last_shown = 0;
        std::uint64_t show_until = 0;
        std::deque<std::string> unshown{};  ///< The lines before this one that a match would bring with it.
    };

    awaitable<void> scan(std::string_view path, line_reader& lines) {
        progress at{path};
        carried_.clear();
        while (auto piece = carried_.empty() ? next_of_interest(at, lines) : lines.next()) {
            const bool starts_line = carried_.empty();
            if (!starts_line || !piece->ends_line) piece = lines.join_rest(*piece, carried_);
            const line_window window{without_ending(piece->text), starts_line, piece->ends_line};
            const bool is_match = at.last_shown < at.line && matcher_.matches(window);
            if (is_match && files_only_) co_return found_.add(path);
            if (is_match) co_await show_match(at, window);
            if (!starts_line && window.ends_line && at.last_shown < at.line) note_long_line(at);
            if (lines_round_ > 0 && window.ends_line && at.last_shown < at.line) co_await show_or_hold(at, window);
            if (found_.is_cut()) break;
            if (piece->ends_line) {
                carried_.clear();
                ++at.line;
            } else {
                carried_.erase(0, carried_.size() - text::tail(carried_, piece_overlap).size());
            }
            if (pace_.due()) co_await pace_.rest();
        }
    }

    /// Between lines: passes over up to one step of lines that need not be shown, and gives what follows them.
    std::optional<line_piece> next_of_interest(progress& at, line_reader& lines) const {
        if (at.line <= at.show_until) return lines.next();
        const std::string_view unmatched = matcher_.unmatched_start(lines.peek_lines(search_step));
        lines.skip(unmatched);
        // Most files end here, and need no count of their lines.
        if (lines.is_finished()) return std::nullopt;
        at.line += count_endings(unmatched);
        for (auto last = last_lines(unmatched, lines_round_); !last.empty();) hold(at, without_ending(take_line(last)));
        return lines.next();
    }

    void note_long_line(const progress& at) {
        if (!long_line_note_.empty()) return;
        long_line_note_ =
            fmt::format("[A match of over 4 KiB may be missed in a line longer than 1 MiB, such as line {} of {}.]\n",
                        at.line, text::one_line(text::tail(displayable(at.path), 100)));
    }

    awaitable<void> show_match(progress& at, line_window window) {
        std::uint64_t number = at.line - at.unshown.size();
        if (lines_round_ > 0 && (at.last_shown == 0 || number > at.last_shown + 1)) found_.add_gap();
        for (const std::string& line : at.unshown) {
            const line_window before{line, true, true};
            co_await show(at.path, number, '-', before);
            ++number;
        }
        at.unshown.clear();
        co_await show(at.path, at.line, ':', window);
        at.last_shown = at.line;
        at.show_until = at.line + lines_round_;
    }

    awaitable<void> show_or_hold(progress& at, line_window window) {
        if (at.line <= at.show_until) {
            at.last_shown = at.line;
            co_return co_await show(at.path, at.line, '-', window);
        }
        hold(at, window.starts_line && window.text.size() <= chunk_size ? window.text : "[a line of over 64 KiB]");
    }

    void hold(progress& at, std::string_view line) const {
        at.unshown.emplace_back(line);
        if (at.unshown.size() > lines_round_) at.unshown.pop_front();
    }

    awaitable<void> show(std::string_view path, std::uint64_t number, char sign, line_window window) {
        std::string filtered;
        if (!window.is_short() && context_.is_filtered()) {
            filtered = co_await context_.filter_line(displayable(window.text), std::string(path));
            window.text = without_ending(filtered);
        }
        const std::size_t match_at = window.is_short() ? 0 : matcher_.find(window).value_or(0);
        found_.add(path, fmt::format("{0}{1}{0}{2}", sign, number, window.excerpt(match_at)));
    }

    tool_context& context_;
    line_matcher matcher_;
    bool files_only_;
    std::string no_matches_ = "No matches.";
    std::string long_line_note_;
    std::string ascii_note_;
    /// The part of a long line that is at hand. It outlives a file, since to grow it anew costs more than to search it.
    std::string carried_;
    std::uint64_t lines_round_ = 0;
    pacer pace_;
    listing found_{most_matches};
};

/// A pattern with no slash is for names at any depth. Any other is for paths from the workspace or from `start`.
/// A leading `!` negates the pattern.
walker::filter file_filter(std::string_view pattern, const location& start) {
    if (pattern.empty()) return [](std::string_view /*path*/, bool /*is_folder*/) { return true; };
    const bool is_negated = pattern.size() > 1 && pattern.starts_with('!');
    if (is_negated) pattern.remove_prefix(1);
    const bool by_name = pattern.find('/') == std::string_view::npos;
    const bool is_list = pattern.find(',') != std::string_view::npos && pattern.find('{') == std::string_view::npos;
    std::string meant = fmt::format("{}{}", pattern, pattern.ends_with('/') ? "**" : "");
    if (is_list)
        meant = fmt::format("{{{},{}}}", boost::replace_all_copy(meant, ", ", ","),
                            boost::replace_all_copy(meant, ",", "\\,"));
    return [by_name, is_negated, &start, files = glob_pattern(meant)](std::string_view path, bool is_folder) {
        if (is_folder) return true;
        return is_negated != (by_name ? files.matches(last_component(path))
                                      : files.matches(path) || files.matches(path_below(path, start.relative)));
    };
}

awaitable<tool_result> run_grep(tool_context& context, const json::object& arguments) {
    text_search search(context, arguments);
    const auto start = locate_existing(context, string_argument(arguments, "path"));
    const auto wanted = file_filter(string_argument(arguments, "glob"), start);
    const auto facts = examine(start);
    auto searching = facts && S_ISDIR(facts->st_mode) ? search.in_folder(start, wanted) : search.in_file(start);
    tool_result result;
    result.content = co_await std::move(searching);
    co_return result;
}

}  // namespace

tool grep_tool() {
    return {.spec = {"grep",
                     "Find lines by RE2 regex, as path:line:text. `glob` filters files. Skips what git ignores, unless "
                     "it is the path.",
                     object_schema(R"({"pattern":{"type":"string","minLength":1},"path":{"type":"string"},
                                       "glob":{"type":"string"},"files_only":{"type":"boolean"},
                                     "context":{"type":"integer","minimum":0,"maximum":100,
                                         "description":"Lines to show round each match"}})",
                                   {"pattern"})},
            .effect = effect::reads,
            .run = run_grep,
            .subject = path_to_read,
            .reveals_content = true,
            .display = tool_display::search,
            .overlap = overlap::reads};
}

}  // namespace whilst::tools::files
