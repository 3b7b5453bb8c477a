#include "apps/cli/commands/undo.hpp"

#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/governance.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/host.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/layout.hpp"

#include <fmt/format.h>

#include <map>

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
    const auto warn = [&](const std::string& line) { screen.entry(tone::urgent, "whilst:", line); };
    list_for_undo(screen, tone::urgent, "  unsaved", plan.unsaved);
    if (!plan.unsaved.empty())
        warn("what is unsaved was changed or removed, but is ignored or too large, so undo cannot restore it");
    if (!plan.head_before.empty())
        warn(fmt::format("HEAD was moved from {}; undo changes only files, not branches or commits", plan.head_before));
    if (plan.is_empty()) return;
    if (plan.is_unfinished) warn("that turn was cut short, so this also lists what was done after it");
    if (plan.is_earlier) {
        warn(fmt::format("these changes are from {} ago: the turns since have changed no file that undo covers",
                         layout_age(plan.began_at)));
    }
}

awaitable<bool> confirm_on_terminal(console& screen, bool says_yes, std::string question, bool otherwise) {
    if (says_yes) co_return true;
    terminal_approver person(screen);
    const auto answer = co_await person.confirm(std::move(question));
    if (!answer && !otherwise) screen.entry(tone::bad, "whilst:", "nothing was undone; --yes does it all the same");
    co_return answer.value_or(otherwise);
}

awaitable<int> undo_and_report(host& program, const invocation& asked, tools::checkpoints& saved,
                               supervisor& commands) {
    undo_confirmation confirm = std::bind_front(confirm_on_terminal, std::ref(program.screen()), asked.yes);
    const bool is_undone = co_await undo_last_turn(saved, commands, program.screen(), std::move(confirm));
    co_return is_undone ? exit_status::done : exit_status::failed;
}

awaitable<int> undo_in_workspace(host& program, const invocation& asked) {
    const auto settings = configuration::load(asked.flags, asked.workspace);
    agent_options agent = assemble_agent(settings, asked.workspace);
    govern(agent, settings, asked);
    tools::checkpoints saved(agent.storage, agent.confinement);
    const workspace home = open_workspace(program, agent, problems_to_stderr(program));
    co_return co_await work_and_leave(program, home, undo_and_report(program, asked, saved, home.jobs()));
}

}  // namespace

awaitable<bool> undo_last_turn(tools::checkpoints& saved, supervisor& commands, console& screen,
                               undo_confirmation confirm) {
    tools::undo_plan plan = co_await saved.plan_undo(commands);
    list_for_undo(screen, tone::good, "  restore", plan.restored);
    list_for_undo(screen, tone::bad, "  remove ", plan.removed);
    list_for_undo(screen, tone::urgent, "  leave  ", plan.left);
    if (!plan.left.empty())
        screen.entry(tone::quiet, "whilst:", "what is left has changed since the turn, or was not in its checkpoint");
    say_limits_of(plan, screen);
    if (plan.is_empty()) {
        screen.entry(tone::quiet, "whilst:", "there is nothing to undo");
        co_return false;
    }
    std::string question = plan.is_redo ? "Take back the last undo?"
                                        : fmt::format("Undo {} turn, with any edits of yours during it?",
                                                      plan.is_earlier ? "that earlier" : "the last");
    const bool is_wanted = co_await confirm(std::move(question), !plan.is_unfinished && !plan.is_earlier);
    if (!is_wanted) co_return false;
    plan = co_await saved.undo(commands, std::move(plan));
    screen.entry(tone::good, "whilst:",
                 fmt::format("undid {}; undo again to take that back",
                             layout_count(plan.restored.size() + plan.removed.size(), "file")));
    co_return true;
}

int run_undo_command(const invocation& asked) {
    host program;
    return program.run(undo_in_workspace(program, asked));
}

}  // namespace whilst::cli
