#include "commands/undo.hpp"

#include "config/assembly.hpp"
#include "config/governance.hpp"
#include "host.hpp"
#include "terminal/approval.hpp"
#include "terminal/layout.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

void list_for_undo(console& screen, tone colour, std::string_view verb, std::span<const std::string> paths) {
    constexpr std::size_t most_listed = 200;
    for (const std::string& path : paths.first(std::min(paths.size(), most_listed))) screen.entry(colour, verb, path);
    if (paths.size() > most_listed) screen.entry(colour, verb, fmt::format("and {} more", paths.size() - most_listed));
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
    supervisor_options options{.storage = agent.storage, .secrets = agent.secrets};
    supervisor commands(program.executor(), std::move(options));
    const int status = co_await program.interruptibly(undo_and_report(program, asked, saved, commands));
    co_await commands.async_close(close_mode::cancel);
    co_return status;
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
    if (plan.is_empty()) {
        screen.entry(tone::quiet, "whilst:", "there is nothing to undo");
        co_return false;
    }
    if (plan.is_unfinished)
        screen.entry(tone::urgent, "whilst:", "that turn was cut short, so this also lists what was done after it");
    std::string question =
        plan.is_redo ? "Take back the last undo?" : "Undo the last turn, with any edits of yours during it?";
    const bool is_wanted = co_await confirm(std::move(question), !plan.is_unfinished);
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
