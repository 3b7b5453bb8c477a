#include "store/base/strings.hpp"
#include "tools/arguments.hpp"
#include "tools/jobs/scheduling.hpp"

#include <whilst/tools/subagent.hpp>

namespace whilst::tools {
namespace {

/// A subagent as a job, whose `command` is the task.
class subagent_job final : public job_kind {
public:
    explicit subagent_job(std::shared_ptr<const subagent_spec> pattern) : pattern_(std::move(pattern)) {}

    std::string name() const override { return subagent_kind; }

    awaitable<std::string> run(job_output& log, const subagent_runner& subagents) override {
        subagent_spec spec = *pattern_;
        spec.task = log.job().spec.command;
        return subagents(std::move(spec), log);
    }

private:
    std::shared_ptr<const subagent_spec> pattern_;
};

bool asks_for_background_task(const json::object& arguments) {
    return is_scheduled(arguments) || flag_argument(arguments, "run_in_background") == true;
}

awaitable<tool_result> delegate_task(tool_context& context, const json::object& arguments, subagent_spec spec) {
    spec.task = string_argument(arguments, "description");
    if (text::is_blank(spec.task)) {
        throw error(errc::invalid_arguments, "description is empty");
    }
    if (asks_for_background_task(arguments)) {
        job_spec job{.command = spec.task, .kind = subagent_kind, .arguments = {{"description", spec.task}}};
        add_scheduling(job, arguments);
        co_return co_await context.submit(std::move(job));
    }
    std::string answer;
    try {
        answer = co_await context.delegate(std::move(spec));
    } catch (const error& failure) {
        throw error(failure.code(), std::string("the subagent stopped, and what it changed stays: ") + failure.what());
    }
    if (answer.empty()) answer = "The subagent finished without an answer.";
    co_return tool_result{std::move(answer)};
}

}  // namespace

tool subagent_tool(subagent_spec pattern) {
    // Shared, since an agent's tools are copied with its options.
    auto shared = std::make_shared<const subagent_spec>(std::move(pattern));
    return {.spec = {"task",
                     "Have a subagent do a self-contained piece of work. It sees only the description, and its last "
                     "message is the result. Consecutive task calls in one reply work at once, so give them separate "
                     "files. With run_in_background it is a job.",
                     with_scheduling(object_schema(
                         R"({"description": {"type": "string"}, "run_in_background": {"type": "boolean"}})",
                         {"description"}))},
            .run = [shared](tool_context& context,
                            const json::object& arguments) { return delegate_task(context, arguments, *shared); },
            .keeps_order = true,
            .can_become_job = true,
            .jobs = {job_traits::role::schedules, asks_for_background_task, std::make_shared<subagent_job>(shared)},
            .display = tool_display::subagent,
            .overlap = overlap::own_calls};
}

}  // namespace whilst::tools
