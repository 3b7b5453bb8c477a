#include "arguments.hpp"

#include <whilst/tools/subagent.hpp>

namespace whilst::tools {
namespace {

awaitable<tool_result> delegate_task(tool_context& context, const json::object& arguments, subagent_spec spec) {
    spec.task = string_argument(arguments, "description");
    if (spec.task.find_first_not_of(" \t\r\n") == std::string::npos) {
        throw error(errc::invalid_arguments, "description is empty");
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
                     "Have a subagent do a self-contained piece of work and wait for its answer. It sees only the "
                     "description and has no background jobs.",
                     object_schema(R"({"description": {"type": "string"}})", {"description"})},
            .run = [shared = std::move(shared)](
                       tool_context& context,
                       const json::object& arguments) { return delegate_task(context, arguments, *shared); },
            .keeps_order = true};
}

}  // namespace whilst::tools
