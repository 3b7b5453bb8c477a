#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "apps/cli/terminal/layout.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

// In a long list a crowded folder takes one line, or a new Python environment would hide the source files.
void list_for_undo(console& screen, tone colour, std::string_view verb, std::span<const std::string> paths) {
    constexpr std::size_t most_listed = 200;
    constexpr std::size_t most_in_folder = 40;
    const auto top_of = [](std::string_view path) { return path.substr(0, path.find('/') + 1); };
    std::map<std::string_view, std::size_t> counts;
    for (const std::string& path : paths) ++counts[top_of(path)];
    std::vector<std::string> lines;
    for (const std::string& path : paths) {
        const std::string_view top = top_of(path);
        if (top.empty() || paths.size() <= most_listed || (counts[top] > 0 && counts[top] <= most_in_folder)) {
            lines.push_back(path);
        } else if (const std::size_t count = std::exchange(counts[top], 0); count > 0) {
            lines.push_back(fmt::format("{} files in {}", count, top));
        }
    }
    for (const std::string& line : std::span(lines).first(std::min(lines.size(), most_listed)))
        screen.entry(colour, verb, line);
    if (lines.size() > most_listed) screen.entry(colour, verb, fmt::format("and {} more", lines.size() - most_listed));
}

void say_limits_of(const tools::undo_plan& plan, console& screen) {
    list_for_undo(screen, tone::urgent, "  unsaved", plan.unsaved);
    if (!plan.unsaved.empty())
        screen.warn("what is unsaved was changed or removed, but is ignored or too large, so undo cannot restore it");
    if (!plan.head_before.empty())
        screen.warn(
            fmt::format("HEAD was moved from {}; undo changes only files, not branches or commits", plan.head_before));
    if (plan.is_empty()) return;
    if (plan.is_unfinished) screen.warn("that turn was cut short, so this also lists what was done after it");
    if (plan.is_earlier) {
        screen.warn(fmt::format("these changes are from {} ago: the turns since have changed no file that undo covers",
                                layout_age(plan.began_at)));
    }
}

awaitable<bool> confirm_on_terminal(console& screen, bool says_yes, std::string question, bool otherwise) {
    if (says_yes) co_return true;
    if (!has_keyboard()) {
        if (!otherwise) screen.complain("nothing was undone; --yes does it all the same");
        co_return otherwise;
    }
    const std::string answer = co_await ask_on_terminal(screen, question + " [y/N]", nullptr);
    co_return typed_id(answer) == "y" || typed_id(answer) == "yes";
}

}  // namespace

awaitable<int> undo_last_turn(tools::checkpoints& saved, const supervisor& jobs, console& screen,
                              undo_confirmation confirm) {
    tools::undo_plan plan = co_await saved.plan_undo(jobs);
    list_for_undo(screen, tone::good, "  restore", plan.restored);
    list_for_undo(screen, tone::bad, "  remove ", plan.removed);
    list_for_undo(screen, tone::urgent, "  leave  ", plan.left);
    if (!plan.left.empty()) screen.note("what is left has changed since the turn, or was not in its checkpoint");
    say_limits_of(plan, screen);
    if (plan.is_empty()) {
        screen.note("there is nothing to undo");
        co_return exit_status::failed;
    }
    std::string question = plan.is_redo ? "Take back the last undo?"
                                        : fmt::format("Undo {} turn, with any edits of yours during it?",
                                                      plan.is_earlier ? "that earlier" : "the last");
    const bool is_wanted = co_await confirm(std::move(question), !plan.is_unfinished && !plan.is_earlier);
    if (!is_wanted) co_return exit_status::failed;
    plan = co_await saved.undo(jobs, std::move(plan));
    screen.entry(tone::good, "whilst:",
                 fmt::format("undid {}; undo again to take that back",
                             text::counted(plan.restored.size() + plan.removed.size(), "file")));
    co_return exit_status::done;
}

awaitable<int> run_undo_command(host& program, const invocation& asked) {
    assembled_agent parts = assemble(asked);
    tools::checkpoints saved(parts.options.storage, parts.options.confinement);
    const workspace home = open_workspace(program, parts.options, problems_to_stderr(program));
    const undo_confirmation confirm = std::bind_front(confirm_on_terminal, std::ref(program.screen()), asked.yes);
    co_return co_await work_and_leave(program, home, undo_last_turn(saved, home.jobs(), program.screen(), confirm));
}

}  // namespace whilst::cli
