#include "files/definitions.hpp"
#include "files/line_reader.hpp"
#include "files/listing.hpp"
#include "files/walker.hpp"

#include <re2/re2.h>

namespace whilst::tools::files {
namespace {

constexpr std::size_t most_matches = 500;
constexpr std::size_t longest_excerpt = 400;
constexpr std::size_t excerpt_lead = 100;
constexpr std::size_t longest_expression = 4096;
/// How much of a very long line is searched again with its next piece.
constexpr std::size_t piece_overlap = 4096;

/// Some of a line, without its ending.
struct line_window {
    std::string_view text;
    bool starts_line;
    bool ends_line;
};

class line_matcher {
public:
    explicit line_matcher(std::string_view pattern) : expression_(bounded(pattern), RE2::Quiet) {
        if (!expression_.ok()) throw error(errc::invalid_arguments, "pattern is not valid RE2: " + expression_.error());
    }

    /// What to show of `window`, if it matches.
    std::optional<std::string> match(line_window window) const {
        const auto line = window.text;
        const bool is_short = window.starts_line && window.ends_line && line.size() <= longest_excerpt;
        // A cut edge is left out of the search but not of its context, so that `^`, `$` and `\b` stay true.
        const std::size_t from = window.starts_line ? 0 : 1;
        const std::size_t to = line.size() - (window.ends_line ? 0 : 1);
        re2::StringPiece found;
        if (!expression_.Match({line.data(), line.size()}, from, to, RE2::UNANCHORED, &found, is_short ? 0 : 1)) {
            return std::nullopt;
        }
        return is_short ? displayable(line) : excerpt(window, static_cast<std::size_t>(found.data() - line.data()));
    }

private:
    static std::string bounded(std::string_view pattern) {
        if (pattern.size() > longest_expression)
            throw error(errc::invalid_arguments, "pattern is longer than 4096 bytes");
        return std::string(pattern);
    }

    static std::string excerpt(line_window window, std::size_t match_at) {
        const auto rest = text::tail(window.text, window.text.size() - match_at + excerpt_lead);
        const auto shown = text::head(rest, longest_excerpt);
        return fmt::format("{}{}{}", window.starts_line && rest.size() == window.text.size() ? "" : "[...]",
                           displayable(shown), window.ends_line && shown.size() == rest.size() ? "" : "[...]");
    }

    RE2 expression_;
};

class text_search {
public:
    text_search(const tool_context& context, std::string_view pattern) : context_(context), matcher_(pattern) {}

    awaitable<std::string> in_file(const location& place) {
        const input_file file(place);
        if (!context_.may_read(place.relative)) {
            throw error(errc::permission_denied, "the rules keep " + place.name() + " out of searches; try read_file");
        }
        line_reader lines(file, context_.secrets());
        if (!place.is_log && is_mostly_binary(lines.sample())) {
            co_return place.name() + " is a binary file, and was not searched.\n";
        }
        co_await scan(place.relative, lines);
        co_return found_.str("No matches.");
    }

    awaitable<std::string> in_folder(const location& place, const walker::filter& wanted) {
        walker files(context_, pace_, place, wanted);
        while (!found_.is_cut()) {
            const auto next = co_await files.next();
            if (!next) break;
            try {
                const input_file file(next->target);
                line_reader lines(file, context_.secrets());
                if (lines.sample().find('\0') == std::string_view::npos) co_await scan(next->path, lines);
            } catch (const error& cause) {
                files.skip(cause);
            }
        }
        co_return found_.str("No matches. Ignored and binary files are skipped.") + files.skipped();
    }

private:
    awaitable<void> scan(std::string_view path, line_reader& lines) {
        std::uint64_t number = 1;
        std::string carried;
        bool reported = false;
        while (const auto piece = lines.next()) {
            const bool starts_line = carried.empty();
            const auto window = starts_line ? piece->text : std::string_view(carried.append(piece->text));
            const auto shown =
                reported ? std::nullopt : matcher_.match({without_ending(window), starts_line, piece->ends_line});
            if (shown) found_.add(path, fmt::format(":{}:{}", number, *shown));
            if (found_.is_cut()) break;

            reported = !piece->ends_line && (reported || shown);
            if (piece->ends_line) {
                carried.clear();
                ++number;
            } else {
                carried = std::string(text::tail(window, piece_overlap));
            }
            if (pace_.due()) co_await pace_.rest();
        }
    }

    const tool_context& context_;
    line_matcher matcher_;
    pacer pace_;
    listing found_{most_matches};
};

/// A pattern with no slash is for names at any depth. Any other is for paths from the workspace or from `start`.
walker::filter file_filter(std::string_view pattern, const location& start) {
    const bool by_name = pattern.find('/') == std::string_view::npos;
    return [by_name, &start, files = glob_pattern(pattern.empty() ? "*" : pattern)](std::string_view path,
                                                                                    bool is_folder) {
        if (is_folder) return true;
        return by_name ? files.matches(last_component(path))
                       : files.matches(path) || files.matches(below(path, start.relative));
    };
}

awaitable<tool_result> run_grep(tool_context& context, const json::object& arguments) {
    text_search search(context, string_argument(arguments, "pattern"));
    const auto start = locate(context.storage(), string_argument(arguments, "path"));
    const auto wanted = file_filter(string_argument(arguments, "glob"), start);
    const auto facts = examine(start);
    auto searching = facts && S_ISDIR(facts->st_mode) ? search.in_folder(start, wanted) : search.in_file(start);
    tool_result result;
    result.content = co_await std::move(searching);
    co_return result;
}

}  // namespace

tool grep_tool() {
    return {.spec = {"grep", "Find lines by RE2 regex, as path:line:text. `glob` filters files. Honours .gitignore.",
                     object_schema(R"({"pattern":{"type":"string","minLength":1},"path":{"type":"string"},
                                       "glob":{"type":"string"}})",
                                   {"pattern"})},
            .effect = effect::reads,
            .run = run_grep,
            .subject = path_to_read,
            .reveals_content = true};
}

}  // namespace whilst::tools::files
