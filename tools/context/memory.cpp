#include "store/base/strings.hpp"
#include "store/state/memory_store.hpp"
#include "tools/arguments.hpp"
#include "tools/context/prompt_text.hpp"
#include "tools/locking.hpp"

#include <whilst/agent.hpp>
#include <whilst/text.hpp>
#include <whilst/tools/context.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace whilst::tools {
namespace {

store::memory_store memories_of(const storage& place) {
    return {place.files, place.state_folder()};
}

std::string memories_for(const agent_options& agent) {
    const auto memories = memories_of(agent.storage);
    std::vector<std::string> names;
    if (const auto failure = try_to([&] { names = memories.names(); }))
        agent.observer->on_notice(fmt::format("skipped the memories: {}", failure->what()));
    const auto describe = [&](const std::string& name) {
        const auto found = memories.load(name);
        return found ? std::optional(found->description) : std::nullopt;
    };
    return list_in_prompt(
        agent, {"memory", "Notes that you saved earlier, for read_memory. They may be stale:", describe}, names);
}

awaitable<tool_result> save_memory(tool_context& context, const json::object& arguments) {
    const auto masked = [&](std::string_view name) {
        return text::mask(std::string(string_argument(arguments, name)), context.secrets());
    };
    const store::memory note{masked("name"), text::one_line(masked("description")), masked("body")};
    const auto memories = memories_of(context.storage());
    const std::function<bool()> attempt = [&] { return memories.try_save(note); };
    co_await retry_whilst_locked(attempt, "the memories", context.clock());
    co_return tool_result{fmt::format("{} the memory {}.", note.body.empty() ? "Removed" : "Saved", note.name)};
}

awaitable<tool_result> read_memory(tool_context& context, const json::object& arguments) {
    const auto memories = memories_of(context.storage());
    const std::string name(string_argument(arguments, "name"));
    auto found = memories.load(name);
    if (found) co_return tool_result{std::move(found->body)};
    const auto names = memories.names();
    const auto known = names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "));
    throw error(errc::memory_not_found, fmt::format("there is no memory {}; the memories are: {}", name, known));
}

}  // namespace

prompt_section memory_section() {
    return memories_for;
}

std::vector<tool> memory_tools() {
    std::vector<tool> tools;
    tools.push_back({.spec = {"save_memory",
                              "Save or replace a note for later conversations here, which see its description. An "
                              "empty body deletes it.",
                              object_schema(R"({"name": {"type": "string"}, "description": {"type": "string"},
                                                "body": {"type": "string"}})",
                                            {"name", "description", "body"})},
                     .run = save_memory});
    tools.push_back(
        {.spec = {"read_memory", "Read a saved note.", object_schema(R"({"name": {"type": "string"}})", {"name"})},
         .run = read_memory});
    return tools;
}

}  // namespace whilst::tools
