#include "runtime/git/repository.hpp"
#include "tools/checkpoints/format_1.hpp"
#include "tools/checkpoints/patch.hpp"
#include "tools/checkpoints/recorder.hpp"
#include "tools/checkpoints/steps/step_reader.hpp"
#include "tools/checkpoints/undo/undoing.hpp"

#include <whilst/tools/checkpoints.hpp>

namespace whilst::tools {
namespace checkpointing {
namespace {

/// `asked` with a whole id for its conversation, or none. What release 0.2.0 saved is imported first, and why that
/// failed, if it did, is put in `problem`.
awaitable<undo_request> resolve_request(const supervisor& jobs, confinement* sandbox, undo_request asked,
                                        std::string& problem) {
    const storage& place = jobs.storage();
    if (asked.steps == 0) throw error(errc::invalid_arguments, "the number of steps must be 1 or more");
    try {
        co_await import_format_1(jobs, sandbox);
    } catch (const error& failure) {
        problem = std::string("the checkpoint of an earlier whilst is left out: ") + failure.what();
    }
    const auto logged = step_log::list(*place.files, place.state_folder());
    if (logged.empty() && !git::repository_around(place.workspace))
        throw error(errc::invalid_configuration, "there are checkpoints only in a git repository");
    if (asked.conversation.empty()) {
        asked.conversation = jobs.conversation_id();
    } else if (std::ranges::count(logged, asked.conversation) == 0) {
        asked.conversation = find_conversation(place, asked.conversation);
    }
    co_return asked;
}

awaitable<std::string> write_undo_news(const agent_options& /*options*/, supervisor& jobs) {
    std::string news;
    const storage& place = jobs.storage();
    // A log that cannot be read is reported by an undo, and must not fail a run.
    try_to([&] { news = step_log(*place.files, place.state_folder(), jobs.conversation_id()).news(); });
    co_return news;
}

}  // namespace
}  // namespace checkpointing

checkpoints::checkpoints(const storage& /*place*/, std::shared_ptr<confinement> sandbox)
    : sandbox_(std::move(sandbox)) {}

std::unique_ptr<change_recorder> checkpoints::recorder_for(const supervisor& jobs, problem_handler on_notice) const {
    return checkpointing::make_recorder(jobs, sandbox_, std::move(on_notice));
}

awaitable<undo_plan> checkpoints::plan_undo(const supervisor& jobs, undo_request asked) const {
    std::string problem;
    asked = co_await checkpointing::resolve_request(jobs, sandbox_.get(), asked, problem);
    undo_plan plan = co_await checkpointing::propose_undo(jobs, asked);
    if (!problem.empty()) plan.failures.push_back(problem);
    co_return plan;
}

awaitable<undo_plan> checkpoints::plan_undo(const supervisor& jobs) const {
    return plan_undo(jobs, {});
}

awaitable<undo_plan> checkpoints::undo(const supervisor& jobs, undo_plan agreed) const {
    return checkpointing::carry_out_undo(jobs, std::move(agreed));
}

awaitable<std::vector<undo_step>> checkpoints::list_steps(const supervisor& jobs, undo_request asked) const {
    std::string problem;
    asked = co_await checkpointing::resolve_request(jobs, sandbox_.get(), asked, problem);
    checkpointing::snapshot_store saved(jobs.storage());
    checkpointing::histories known(jobs, saved);
    const auto readers = co_await checkpointing::readers_for(known, asked.conversation, asked.steps);
    std::vector<undo_step> steps;
    for (const auto& reader : readers) {
        if (steps.size() == asked.steps) break;
        co_await reader->read(asked.steps - steps.size());
        std::ranges::copy(reader->work().steps, std::back_inserter(steps));
    }
    co_return steps;
}

awaitable<std::string> checkpoints::diff(const supervisor& jobs, undo_request asked) const {
    std::string problem;
    asked = co_await checkpointing::resolve_request(jobs, sandbox_.get(), asked, problem);
    checkpointing::snapshot_store saved(jobs.storage());
    checkpointing::histories known(jobs, saved);
    const auto readers = co_await checkpointing::readers_for(known, asked.conversation, 1);
    if (readers.empty()) co_return "";
    co_await readers.front()->read(asked.steps);
    co_return co_await checkpointing::patch_of(readers.front()->work().claims, saved.contents, known.pace());
}

awaitable<std::string> checkpoints::diff(const supervisor& jobs) const {
    return checkpointing::patch_against_head({jobs, sandbox_.get()});
}

briefing checkpoints::briefing() const {
    return {.topic = "state of these files", .write = checkpointing::write_undo_news, .is_only_news = true};
}

}  // namespace whilst::tools
