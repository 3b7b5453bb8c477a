#include "apps/cli/frontends/interactive/review.hpp"

#include "apps/cli/commands/commands.hpp"
#include "apps/cli/commands/undo_report.hpp"
#include "apps/cli/frontends/interactive/conversation_view.hpp"
#include "apps/cli/terminal/input.hpp"
#include "runtime/git/repository.hpp"

namespace whilst::cli {
namespace {

constexpr const char* no_steps = "this conversation has changed no file that undo covers";

awaitable<undo_answer> ask_in_input_area(input_area& input, undo_question asked) {
    question put{.text = std::move(asked.text), .answers = {"yes", "no"}, .is_expected = true};
    if (asked.has_both) {
        put.answers.emplace_back("only");
        put.hint = "[y/o/n]";
    }
    const std::string answer = co_await input.ask(std::move(put));
    co_return answer == "yes" ? undo_answer::all : answer == "only" ? undo_answer::only_sure : undo_answer::no;
}

void show_patch(conversation_view& view, const std::string& patch) {
    const std::string masked = text::mask(text::spelled_utf8(patch), view.owner().options().secrets);
    view.log().quote(text::keep_ends(masked, 200'000), true);
}

awaitable<void> show_steps_changes(conversation_view& view, tools::undo_request wanted) {
    session_owner& owner = view.owner();
    const auto steps = co_await owner.checkpoints().list_steps(owner.jobs(), wanted);
    if (steps.empty()) co_return view.log().note(no_steps);
    const std::string patch = co_await owner.checkpoints().diff(owner.jobs(), wanted);
    view.log().lines(layout_steps(steps));
    if (!patch.empty()) show_patch(view, patch);
}

}  // namespace

awaitable<void> show_changes(conversation_view& view, std::string argument) {
    if (!argument.empty()) {
        const tools::undo_request wanted{
            .steps = typed_id(argument) == "last" ? 1 : parse_step_count(argument, "the number of steps")};
        co_return co_await show_steps_changes(view, wanted);
    }
    session_owner& owner = view.owner();
    if (!git::repository_around(owner.options().storage.workspace))
        throw usage_error("the workspace is not in a git repository");
    const std::string patch = co_await owner.checkpoints().diff(owner.jobs());
    if (patch.empty()) co_return view.log().note("nothing has changed since the last commit");
    show_patch(view, patch);
}

awaitable<void> undo_at_rest(conversation_view& view, std::string argument) {
    session_owner& owner = view.owner();
    if (typed_id(argument) == "list" || typed_id(argument) == "--list") {
        const tools::undo_request latest{.steps = 20};
        const auto steps = co_await owner.checkpoints().list_steps(owner.jobs(), latest);
        co_return steps.empty() ? view.log().note(no_steps) : view.log().lines(layout_steps(steps));
    }
    const tools::undo_request wanted{.steps = argument.empty() ? 1 : parse_step_count(argument, "the number of steps")};
    // A pause would keep the model from hearing of its jobs, so an undo that they rule out is refused before that.
    if (owner.is_at_rest() && !owner.jobs().running().empty())
        co_await owner.checkpoints().plan_undo(owner.jobs(), wanted);
    if (!owner.is_at_rest()) throw usage_error("the model is at work; Esc stops it");
    owner.current().submit(commands::pause{});
    co_await owner.current().async_wait_until_idle();
    const undo_dialogue dialogue{view.log(), std::bind_front(ask_in_input_area, std::ref(view.input())), "/undo"};
    co_await undo_steps(owner.checkpoints(), owner.jobs(), wanted, dialogue);
}

}  // namespace whilst::cli
