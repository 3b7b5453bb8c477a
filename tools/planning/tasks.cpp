#include "store/state/task_store.hpp"
#include "tools/arguments.hpp"
#include "tools/locking.hpp"

#include <whilst/supervisor.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/planning.hpp>

#include <boost/json/serialize.hpp>
#include <boost/json/value_to.hpp>

#include <algorithm>

namespace whilst::tools {
namespace {

using task_change = const store::task& (*)(store::task_graph&, const tool_context&, const json::object&);

store::task_store tasks_of(const tool_context& context) {
    return {context.storage().files, context.storage().state_folder()};
}

json::object describe_task(const store::task_graph& graph, const store::task& one, const tool_context& context) {
    json::object described = store::to_object(one);
    const auto open = graph.open_blockers(one);
    if (!open.empty()) described["waiting_for"] = json::array(open.begin(), open.end());
    if (one.owner == context.conversation_id()) described["yours"] = true;
    return described;
}

tool_result task_reply(const json::object& reply) {
    return {.content = json::serialize(reply), .is_json = true};
}

template <task_change Change>
awaitable<tool_result> change_task(tool_context& context, const json::object& arguments) {
    const auto stored = tasks_of(context);
    json::object reply;
    const auto apply = [&](store::task_graph& graph) {
        reply = describe_task(graph, Change(graph, context, arguments), context);
    };
    const std::function<bool()> attempt = [&] { return stored.try_change(apply); };
    co_await retry_whilst_locked(attempt, "the tasks", context.clock());
    co_return task_reply(reply);
}

const store::task& create_task(store::task_graph& graph, const tool_context& context, const json::object& arguments) {
    const auto masked = [&](std::string_view name) {
        return text::mask(std::string(string_argument(arguments, name)), context.secrets());
    };
    std::vector<std::string> blockers;
    if (const auto* given = arguments.if_contains("blocked_by")) blockers = value_to<std::vector<std::string>>(*given);
    return graph.create(masked("subject"), masked("description"), std::move(blockers));
}

const store::task& claim_task(store::task_graph& graph, const tool_context& context, const json::object& arguments) {
    return graph.claim(string_argument(arguments, "task_id"), context.conversation_id());
}

const store::task& complete_task(store::task_graph& graph, const tool_context& context, const json::object& arguments) {
    return graph.complete(string_argument(arguments, "task_id"), context.conversation_id());
}

awaitable<tool_result> get_task(tool_context& context, const json::object& arguments) {
    const auto graph = tasks_of(context).load();
    co_return task_reply(describe_task(graph, graph.find(string_argument(arguments, "task_id")), context));
}

/// Open tasks come first, so that completed ones are the first to be left out.
awaitable<tool_result> list_tasks(tool_context& context, const json::object& /*arguments*/) {
    constexpr std::size_t framing = 100;
    auto graph = tasks_of(context).load();
    std::ranges::stable_sort(graph.tasks, {},
                             [](const auto& one) { return one.status == store::task_status::completed; });
    json::array listed;
    std::size_t size = framing;
    for (const auto& one : graph.tasks) {
        json::object described = describe_task(graph, one, context);
        described.erase("description");
        size += json::serialize(described).size() + 1;
        if (size > text::result_limit) break;
        listed.emplace_back(std::move(described));
    }
    json::object reply;
    if (listed.size() < graph.tasks.size()) reply["omitted"] = graph.tasks.size() - listed.size();
    reply["tasks"] = std::move(listed);
    co_return task_reply(reply);
}

}  // namespace

std::vector<tool> task_tools() {
    const auto by_id = object_schema(R"({"task_id": {"type": "string"}})", {"task_id"});
    std::vector<tool> tools;
    tools.push_back({.spec = {"create_task", "Add a lasting task that all agents in this workspace share.",
                              object_schema(R"({"subject": {"type": "string"}, "description": {"type": "string"},
                                                "blocked_by": {"type": "array", "items": {"type": "string"}}})",
                                            {"subject"})},
                     .run = change_task<create_task>});
    tools.push_back({.spec = {"list_tasks", "List the shared tasks.", object_schema("{}", {})}, .run = list_tasks});
    tools.push_back({.spec = {"get_task", "Read a shared task.", by_id}, .run = get_task});
    tools.push_back({.spec = {"claim_task", "Take a pending, unblocked task.", by_id}, .run = change_task<claim_task>});
    tools.push_back(
        {.spec = {"complete_task", "Finish a task that you claimed.", by_id}, .run = change_task<complete_task>});
    return tools;
}

}  // namespace whilst::tools
