#include "tools/shell/looks.hpp"

#include "runtime/git/git_index.hpp"
#include "tools/files/location.hpp"

#include <whilst/rules.hpp>

#include <re2/re2.h>

#include <algorithm>

namespace whilst::tools {
namespace {

using command_words = std::span<const std::string>;

enum class shows { too_much, nothing_hidden, tracked_files };

bool all_match(command_words words, const RE2& form) {
    return std::ranges::all_of(words, [&](const std::string& word) { return RE2::FullMatch(word, form); });
}

bool is_visible_file(const tool_context& context, const std::string& name) {
    try {
        const auto where = files::locate(context.storage(), name);
        return !where.is_log && context.may_read(where.relative);
    } catch (const error&) {
        return false;
    }
}

shows what_git_shows(command_words words) {
    static const RE2 of_summary("--(stat|shortstat|numstat|name-only|name-status)");
    static const RE2 of_log(
        R"([^-:][^:]*|--|-\d+|-n|--(oneline|graph|decorate|all|reverse|no-merges|no-color|cached|staged|stat|)"
        R"(shortstat|numstat|name-only|name-status|(max-count|since|until|author|format|pretty|date)=.*))");
    static const RE2 of_branch("-[arv]+|--(all|list|show-current)");
    static const RE2 of_working_diff(R"(-w|-U\d+|--no-color)");
    if (!words.empty() && words.front() == "--no-pager") words = words.subspan(1);
    if (words.empty()) return shows::too_much;
    const std::string& verb = words.front();
    const command_words rest = words.subspan(1);
    static const RE2 of_status("[^-].*|--|-[sbuz]+(no|all)?|--(short|branch|porcelain.*|untracked-files.*|ignored)");
    const bool is_summary =
        std::ranges::any_of(rest, [](const auto& word) { return RE2::FullMatch(word, of_summary); });
    if ((verb == "status" && all_match(rest, of_status)) || (verb == "branch" && all_match(rest, of_branch)) ||
        verb == "rev-parse" || verb == "ls-files" ||
        ((verb == "log" || (verb == "diff" && is_summary)) && all_match(rest, of_log))) {
        return shows::nothing_hidden;
    }
    // A diff against a commit could show a file that is no longer tracked.
    const command_words options(rest.begin(), std::ranges::find(rest, "--"));
    static const RE2 of_path(R"(--|[\w.][^.].*|\.)");
    const bool stays_inside = all_match(rest.subspan(options.size()), of_path) && rest.size() - options.size() != 3;
    return verb == "diff" && all_match(options, of_working_diff) && stays_inside ? shows::tracked_files
                                                                                 : shows::too_much;
}

shows what_command_shows(const tool_context& context, command_words words) {
    static const RE2 of_option(R"(-[lwcmn]*\d*|\+?\d+)");
    const std::string& program = words.front();
    const command_words rest = words.subspan(1);
    if (program == "git") return what_git_shows(rest);
    if (program == "ls" || program == "pwd") return shows::nothing_hidden;
    const auto is_harmless = [&](const std::string& word) {
        return (!word.starts_with('-') || RE2::FullMatch(word, of_option)) && is_visible_file(context, word);
    };
    const bool reads_files = program == "cat" || program == "head" || program == "tail" || program == "wc";
    return reads_files && std::ranges::all_of(rest, is_harmless) ? shows::nothing_hidden : shows::too_much;
}

awaitable<bool> tracks_nothing_hidden(tool_context& context) {
    const auto found = git::repository_around(context.workspace());
    if (!found || found->root != context.workspace()) co_return false;
    git::git_index index;
    pacer pace;
    try {
        co_await index.load(*found, pace);
    } catch (const error&) {
        co_return false;
    }
    for (const std::string& path : index.paths()) {
        if (!context.may_read(path)) co_return false;
        if (pace.due()) co_await pace.rest();
    }
    co_return true;
}

}  // namespace

awaitable<bool> is_look(tool_context& context, std::string command) {
    // Each word is looked up on the disk, which holds the loop.
    constexpr std::size_t longest_look = 2048;
    if (command.size() > longest_look) co_return false;
    const auto parts = literal_commands_in(command);
    bool shows_tracked_files = false;
    for (const auto& words : parts) {
        const shows shown = what_command_shows(context, words);
        if (shown == shows::too_much) co_return false;
        shows_tracked_files = shows_tracked_files || shown == shows::tracked_files;
    }
    if (shows_tracked_files) co_return co_await tracks_nothing_hidden(context);
    co_return !parts.empty();
}

}  // namespace whilst::tools
