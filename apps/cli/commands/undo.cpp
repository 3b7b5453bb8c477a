#include "apps/cli/assembly/assembly.hpp"
#include "apps/cli/assembly/workspace.hpp"
#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/undo_report.hpp"
#include "apps/cli/terminal/approval.hpp"
#include "apps/cli/terminal/input.hpp"
#include "store/base/strings.hpp"

#include <fmt/format.h>

namespace whilst::cli {
namespace {

/// Build caches count only if there is nothing else.
std::size_t count_files(const tools::undo_plan& plan, bool in_doubt) {
    const bool has_only_caches = std::ranges::all_of(plan.restored, tools::is_build_cache) &&
                                 std::ranges::all_of(plan.removed, tools::is_build_cache);
    const auto counts = [&](const std::string& path) {
        return (has_only_caches || !tools::is_build_cache(path)) && plan.doubtful.contains(path) == in_doubt;
    };
    return static_cast<std::size_t>(std::ranges::count_if(plan.restored, counts) +
                                    std::ranges::count_if(plan.removed, counts));
}

undo_question question_for(const tools::undo_plan& plan) {
    const std::size_t doubtful = count_files(plan, true);
    const std::string files = text::counted(count_files(plan, false) + doubtful, "file");
    if (plan.finishes_undo) return {"Finish the undo that was interrupted?"};
    const bool is_redo = plan.steps.size() == 1 && plan.steps.front().is_undo;
    if (is_redo) return {fmt::format("Take back the last undo, of {}?", files)};
    if (doubtful == 0) return {fmt::format("Undo {}?", files)};
    if (count_files(plan, false) == 0) return {fmt::format("Undo {} all the same?", files)};
    return {fmt::format("Undo {}? (y: all; o: just the {} not in doubt)", files, count_files(plan, false)), true};
}

awaitable<undo_answer> ask_at_command_line(console& screen, bool says_yes, undo_question asked) {
    if (says_yes) co_return undo_answer::all;
    if (!has_keyboard()) co_return undo_answer::only_sure;
    const std::string typed =
        co_await ask_on_terminal(screen, asked.text + (asked.has_both ? " [y/o/N]" : " [y/N]"), nullptr);
    const std::string answer = typed_id(typed);
    if (answer == "y" || answer == "yes") co_return undo_answer::all;
    co_return asked.has_both && (answer == "o" || answer == "only") ? undo_answer::only_sure : undo_answer::no;
}

/// An undo is a step too, so the way further back is not plain to see.
awaitable<void> say_how_to_go_further(const tools::checkpoints& saved, const supervisor& jobs,
                                      tools::undo_request further, const undo_dialogue& dialogue) {
    try {
        const auto earlier = co_await saved.list_steps(jobs, further);
        if (earlier.size() == further.steps)
            dialogue.screen.note(fmt::format("`{} {}` goes back one step more", dialogue.command, further.steps));
    } catch (const error&) {
        // An undo that tries to go so far will say what is wrong.
    }
}

awaitable<void> say_how_to_finish(console& screen) {
    screen.warn("if the undo had begun, nothing is lost: the next undo finishes it");
    co_return;
}

awaitable<int> list_or_undo(host& program, const invocation& asked, const tools::checkpoints& saved, workspace home) {
    constexpr std::size_t usually_listed = 20;
    const std::size_t usual = asked.lists_steps ? usually_listed : 1;
    const tools::undo_request wanted{asked.conversation, asked.steps.value_or(usual)};
    // A step that has expired is not offered, even if nothing has run here since.
    co_await home.async_expire();
    if (!asked.lists_steps) {
        const std::string named = asked.conversation.empty() ? "" : " --conversation " + asked.conversation;
        const undo_dialogue dialogue{program.screen(),
                                     std::bind_front(ask_at_command_line, std::ref(program.screen()), asked.yes),
                                     "whilst undo" + named + " --steps"};
        co_return co_await undo_steps(saved, home.jobs(), wanted, dialogue);
    }
    const auto steps = co_await saved.list_steps(home.jobs(), wanted);
    if (steps.empty()) program.screen().note("there are no steps");
    co_await program.print(layout_steps(steps));
    if (!asked.steps && steps.size() == usually_listed) program.screen().note("--steps N lists more");
    co_return exit_status::done;
}

}  // namespace

awaitable<int> undo_steps(const tools::checkpoints& saved, const supervisor& jobs, tools::undo_request wanted,
                          const undo_dialogue& dialogue) {
    console& screen = dialogue.screen;
    tools::undo_plan plan = co_await saved.plan_undo(jobs, wanted);
    const std::size_t steps = plan.steps.size();
    if (steps > 0 && steps < wanted.steps && !plan.finishes_undo)
        throw error(errc::invalid_arguments,
                    fmt::format("that conversation has only {}", text::counted(steps, "step")));
    show_undo_plan(screen, plan);
    if (plan.is_empty()) {
        screen.note(steps == 0 ? "there is nothing to undo" : "none of that can be undone");
        const tools::undo_request further{steps == 0 ? "" : plan.steps.front().conversation, steps + 1};
        if (steps > 0) co_await say_how_to_go_further(saved, jobs, further, dialogue);
        co_return exit_status::failed;
    }
    undo_question question = question_for(plan);
    const undo_answer answer = co_await dialogue.ask(std::move(question));
    if (answer == undo_answer::no) co_return exit_status::failed;
    plan.takes_doubtful = answer == undo_answer::all;
    const std::size_t spared = plan.takes_doubtful ? 0 : count_files(plan, true);
    if (spared > 0 && count_files(plan, false) == 0) {
        screen.complain("nothing was undone, since all of that is in doubt; --yes undoes it all the same");
        co_return exit_status::failed;
    }

    tools::undo_plan done;
    co_await on_failure(assign(done, saved.undo(jobs, plan)), say_how_to_finish(screen));
    show_undo_surprises(screen, plan, done);
    const std::size_t files = count_files(done, false) + count_files(done, true);
    const bool is_whole = spared == 0 && done.failures.empty();
    // An undo that is finished keeps its place among the steps, so it may not be the last.
    const std::string outcome = plan.finishes_undo
                                    ? fmt::format("finished the undo, with {} more", text::counted(files, "file"))
                                    : fmt::format("undid {}{}; undo again to take that back", is_whole ? "" : "only ",
                                                  text::counted(files, "file"));
    screen.entry(is_whole ? tone::good : tone::urgent, "whilst:", outcome);
    if (spared > 0) {
        screen.warn(fmt::format("left {} in doubt; `{} {}` and a yes would undo all", text::counted(spared, "file"),
                                dialogue.command, steps + 1));
    } else if (!plan.steps.back().is_undo) {
        const tools::undo_request further{plan.steps.front().conversation, steps + 2};
        co_await say_how_to_go_further(saved, jobs, further, dialogue);
    }
    co_return is_whole ? exit_status::done : exit_status::failed;
}

awaitable<int> run_undo_command(host& program, const invocation& asked) {
    assembled_agent parts = assemble(asked);
    const tools::checkpoints saved(parts.options.storage, parts.options.confinement);
    const workspace home = open_workspace(program, parts.options, problems_to_stderr(program));
    co_return co_await work_and_leave(program, home, list_or_undo(program, asked, saved, home));
}

}  // namespace whilst::cli
