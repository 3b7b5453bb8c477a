#include "apps/cli/commands/undo_report.hpp"

#include "apps/cli/terminal/layout.hpp"
#include "store/base/strings.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace whilst::cli {
namespace {

constexpr std::size_t most_undo_lines = 30;

using path_group = std::span<const std::string>;

std::string on_one_line(std::span<const std::string> paths, std::size_t most) {
    return text::spelled_utf8(fmt::format("{}", fmt::join(tools::summarise_paths(paths, most), ", ")));
}

std::string_view words_for(tools::undo_doubt doubt) {
    using enum tools::undo_doubt;
    switch (doubt) {
        case other_conversation: return "may be another conversation's, which was at work here too";
        case job: return "may be anyone's: it changed whilst a job ran on";
        case no_command: return "may be yours: it changed whilst no command ran";
        case edited_too: return "may have an edit of yours as well as the model's";
        case cut_short: return "may be anyone's: the turn was cut short, so its end is not known";
        case earlier_step: return "an earlier step's: what a later turn did cannot be undone";
        default: return {};
    }
}

std::string_view words_for(tools::undo_obstacle obstacle) {
    using enum tools::undo_obstacle;
    switch (obstacle) {
        case changed_since: return "changed since";
        case changed_between: return "in part: it was edited between the steps, and goes back only that far";
        case anothers: return "another conversation wrote it";
        case moved_in: return "it was moved here and cannot go back, so it may be the only copy";
        case in_the_way: return "other files are in the way";
        default: return "it could not be changed";
    }
}

void show_paths(console& screen, tone colour, std::string_view verb, path_group paths, std::string_view why = {}) {
    for (const std::string& line : tools::summarise_paths(paths, most_undo_lines))
        screen.entry(colour, verb, text::spelled_utf8(why.empty() ? line : fmt::format("{} ({})", line, why)));
}

void show_operations(console& screen, tone colour, std::string_view verb, path_group paths,
                     const tools::undo_plan& plan) {
    std::map<tools::undo_doubt, std::vector<std::string>> by_doubt;
    for (const std::string& path : paths) {
        const auto doubt = plan.doubtful.find(path);
        if (!tools::is_build_cache(path))
            by_doubt[doubt == plan.doubtful.end() ? tools::undo_doubt::none : doubt->second].push_back(path);
    }
    for (auto& [doubt, some] : by_doubt) {
        std::ranges::sort(some);
        show_paths(screen, doubt == tools::undo_doubt::none ? colour : tone::urgent, verb, some, words_for(doubt));
    }
}

void show_left(console& screen, const std::map<std::string, tools::undo_obstacle>& left) {
    std::map<tools::undo_obstacle, std::vector<std::string>> by_obstacle;
    for (const auto& [path, obstacle] : left) by_obstacle[obstacle].push_back(path);
    for (const auto& [obstacle, some] : by_obstacle)
        show_paths(screen, tone::urgent, "  leave  ", some, words_for(obstacle));
}

void show_failures(console& screen, path_group failures) {
    constexpr std::size_t most_shown = 5;
    for (const std::string& why : failures.first(std::min(failures.size(), most_shown))) screen.complain(why);
}

void show_build_products(console& screen, const tools::undo_plan& plan) {
    std::set<std::string> names;
    for (const std::string& path : plan.built) {
        const std::string_view name = std::string_view(path).substr(path.rfind('/', path.size() - 2) + 1);
        const std::size_t dot = name.rfind('.');
        names.insert(dot > 0 && dot != std::string_view::npos ? fmt::format("*{}", name.substr(dot))
                                                              : std::string(name));
    }
    const auto caches = std::ranges::count_if(plan.restored, tools::is_build_cache) +
                        std::ranges::count_if(plan.removed, tools::is_build_cache);
    std::vector<std::string> parts;
    if (caches > 0) parts.push_back(text::counted(static_cast<std::size_t>(caches), "cache file") + " taken back too");
    if (!names.empty())
        parts.push_back(on_one_line(std::vector(names.begin(), names.end()), 8) +
                        " changed, and undo leaves what builds make");
    if (!parts.empty()) screen.entry(tone::quiet, "  built  ", fmt::format("{}", fmt::join(parts, "; ")));
}

void show_limits(console& screen, const tools::undo_plan& plan) {
    show_paths(screen, tone::urgent, "  unsaved", plan.unsaved);
    show_build_products(screen, plan);
    if (!plan.unchecked.empty())
        screen.entry(tone::quiet, "  unchecked",
                     on_one_line(plan.unchecked, 8) + " (too many files to compare, or unreadable)");
    if (!plan.unsaved.empty()) {
        screen.warn(
            "what is unsaved was changed, made or removed, and stays so: it is ignored, too large, or outside "
            "this repository");
    }
    if (plan.has_lost_repository)
        screen.warn("the repository, .git, was removed or damaged; undo cannot bring it back");
    if (!plan.head_before.empty()) {
        screen.warn(fmt::format("HEAD, a branch or the stash has moved, and stays where it is now; HEAD was {}",
                                plan.head_before));
    }
    if (plan.has_changed_index)
        screen.warn("what is staged in git's index has changed, and stays so; git reset unstages it");
    if (plan.has_unsaved_turn) screen.warn("a turn had no checkpoint, so undo cannot take back what that did");
    if (plan.has_other_project) screen.note("earlier steps are not offered: another project was at this path then");
    show_failures(screen, plan.failures);
}

}  // namespace

std::string describe_step(const tools::undo_step& step) {
    const std::string prompt = text::one_line(step.prompt);
    const std::string_view start = text::head(prompt, 60);
    const std::string what = step.is_unfinished ? "an undo that was interrupted"
                             : step.is_undo     ? "an undo"
                             : prompt.empty()
                                 ? "a turn"
                                 : fmt::format("\"{}{}\"", start, start.size() < prompt.size() ? "..." : "");
    return fmt::format("{}, {} ago", what, layout_age(step.ended_at));
}

void show_undo_plan(console& screen, const tools::undo_plan& plan) {
    constexpr std::size_t most_steps = 5;
    const std::string_view label = plan.finishes_undo ? "To finish" : "To take back";
    for (std::size_t i = 0; i < plan.steps.size(); ++i) {
        if (i + 1 < most_steps || i + 1 == plan.steps.size())
            screen.entry(tone::strong, label, describe_step(plan.steps[i]));
        if (i + 1 == most_steps && i + 1 < plan.steps.size())
            screen.entry(tone::strong, label, text::counted(plan.steps.size() - most_steps, "more step"));
    }
    show_operations(screen, tone::good, "  restore", plan.restored, plan);
    show_operations(screen, tone::bad, "  remove ", plan.removed, plan);
    show_left(screen, plan.left);
    show_limits(screen, plan);
}

void show_undo_surprises(console& screen, const tools::undo_plan& planned, const tools::undo_plan& done) {
    auto left = done.left;
    std::erase_if(left, [&](const auto& one) { return planned.left.contains(one.first); });
    show_left(screen, left);
    std::vector<std::string> unsaved;
    std::ranges::set_difference(done.unsaved, planned.unsaved, std::back_inserter(unsaved));
    show_paths(screen, tone::urgent, "  unsaved", unsaved);
    show_failures(screen, done.failures);
}

std::string layout_steps(std::span<const tools::undo_step> steps) {
    std::string shown;
    std::string_view conversation;
    std::size_t number = 0;
    for (const tools::undo_step& step : steps) {
        if (std::exchange(conversation, step.conversation) != step.conversation) {
            shown += fmt::format("{}conversation {:.8}\n", shown.empty() ? "" : "\n", step.conversation);
            number = 0;
        }
        const std::string files = text::one_line(on_one_line(step.files, 6));
        shown += fmt::format("{:>3}  {:%F %H:%M}  {}\n     {}\n", ++number, fmt::localtime(step.ended_at / 1000),
                             describe_step(step), files);
    }
    return text::printable(shown);
}

}  // namespace whilst::cli
